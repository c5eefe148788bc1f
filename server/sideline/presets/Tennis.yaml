# Two rackets keep a ball in play. Both teams share one policy, and learn by self-play.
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
  self_play: {save_steps: 50_000, swap_steps: 2000, team_change: 100_000}
  stop_timesteps: 50_000_000
