# Press a switch, then topple the pyramid that it raises. The reward is sparse, so curiosity leads the way.
mapping:
  - {behavior: "*", policy: Pyramids}
defaults:
  algo: ppo
  network: {hidden: [512, 512], activation: swish, normalize: false}
  gamma: 0.99
  learning_rate: {start: 0.0003, end: 0}
  batch_size: 2048
  minibatch_size: 128
  epochs: 3
  entropy: 0.01
  rewards:
    curiosity:
      strength: 0.02
      network: {hidden: [256, 256], activation: swish, normalize: false}
      learning_rate: 0.0003
      minibatch_size: 128
  stop_timesteps: 10_000_000
