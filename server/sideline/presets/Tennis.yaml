# Two rackets keep a ball in play. Both teams share one policy.
mapping:
  - {behavior: "*", policy: Tennis}
defaults:
  algo: ppo
  network: {hidden: [256, 256], activation: swish, normalize: true}
  gamma: 0.99
  learning_rate: 0.0003
  batch_size: 20480
  minibatch_size: 2048
  epochs: 3
  entropy: 0.005
  stop_timesteps: 50_000_000
