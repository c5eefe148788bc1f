# Collect good food and avoid bad, seeing by rays. All the agents share one policy.
mapping:
  - {behavior: "*", policy: FoodCollector}
defaults:
  algo: ppo
  network: {hidden: [128, 128], activation: swish, normalize: false}
  gamma: 0.99
  learning_rate: {start: 0.0003, end: 0}
  batch_size: 10240
  minibatch_size: 1024
  epochs: 3
  entropy: 0.005
  stop_timesteps: 2_000_000
