defaults:
  gamma: 0.97
  learning_rate: 1e-3
  stop_timesteps: 600000
  self_play: {save_steps: 25000, team_change: 100000}
