# Touch numbered tiles in rising order. The tiles come from a buffer sensor, and are read by attention.
mapping:
  - {behavior: "*", policy: Sorter}
defaults:
  algo: ppo
  network: {hidden: [128, 128], activation: swish, normalize: false}
  gamma: 0.99
  learning_rate: 0.0003
  batch_size: 40960
  minibatch_size: 512
  epochs: 3
  entropy: 0.005
  stop_timesteps: 5_000_000
