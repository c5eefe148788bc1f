# Any Atari game, from its screen: sideline train --env ALE/MsPacman-v5 --preset atari
defaults:
  algo: dqn
  network: {encoder: small, hidden: [256]}  # `nature` is stronger, and three times slower on a CPU
  learning_rate: 0.00025
  batch_size: 512
  minibatch_size: 32
  replay_ratio: 4
  replay: {bytes: 2_000_000_000}
  warmup: 10_000
  tau: 0.005
  max_reward: 1
  epsilon: {start: 1, end: 0.02, steps: 50_000}
  stop_timesteps: 10_000_000
