# See a symbol through a camera, remember it, and walk to the goal that bears it.
mapping:
  - {behavior: "*", policy: VisualHallway}
defaults:
  algo: ppo
  network: {hidden: [128], activation: swish, normalize: false}
  memory: {kind: lstm, size: 128, sequence_length: 64}
  gamma: 0.99
  learning_rate: {start: 0.0003, end: 0}
  batch_size: 1024
  minibatch_size: 256
  epochs: 3
  entropy: 0.01
  stop_timesteps: 10_000_000
