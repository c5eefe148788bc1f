# Tilt a platform to keep a ball on it. A perfect episode earns 100.
mapping:
  - {behavior: "*", policy: 3DBall}
defaults:
  algo: ppo
  network: {hidden: [128, 128], activation: swish, normalize: true}
  gamma: 0.99
  learning_rate: {start: 0.0003, end: 0}
  batch_size: 2048
  minibatch_size: 256
  epochs: 10
  entropy: 0.001
  stop_timesteps: 500_000
