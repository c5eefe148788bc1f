# A humanoid with 39 continuous actions walks to a target.
mapping:
  - {behavior: "*", policy: Walker}
defaults:
  algo: ppo
  network: {hidden: [256, 256, 256], activation: swish, normalize: true}
  gamma: 0.995
  learning_rate: {start: 0.0003, end: 0}
  batch_size: 20480
  minibatch_size: 2048
  epochs: 3
  entropy: 0.005
  stop_timesteps: 30_000_000
