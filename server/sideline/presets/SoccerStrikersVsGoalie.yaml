# Two strikers against a goalie, each side with its own policy. Goals are paid as group rewards.
mapping:
  - {behavior: "*Striker*", policy: Striker}
  - {behavior: "*Goalie*", policy: Goalie}
defaults:
  algo: poca
  network: {hidden: [512, 512], activation: swish, normalize: false}
  gamma: 0.99
  learning_rate: 0.0003
  batch_size: 20480
  minibatch_size: 2048
  epochs: 3
  entropy: 0.005
  stop_timesteps: 30_000_000
