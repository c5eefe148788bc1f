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
  self_play: {save_steps: 50_000, team_change: 200_000}
  stop_timesteps: 30_000_000
policies:
  # The strikers take twice the goalie's steps, so each side meets as many opponents in its turn.
  Striker: {self_play: {swap_steps: 4000}}
  Goalie: {self_play: {swap_steps: 1000}}
