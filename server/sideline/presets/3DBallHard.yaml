# 3DBall without the ball's velocity, which the game makes up for by stacking observations.
mapping:
  - {behavior: "*", policy: 3DBallHard}
defaults:
  algo: ppo
  network: {hidden: [128, 128], activation: swish, normalize: true}
  gamma: 0.99
  learning_rate: {start: 0.0003, end: 0}
  batch_size: 4096
  minibatch_size: 256
  epochs: 10
  entropy: 0.001
  stop_timesteps: 500_000
