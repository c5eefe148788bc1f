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
parameters:
  num_tiles:
    lessons:
      - {value: 2, until: {progress: 0.3}}
      - {value: 4, until: {progress: 0.4}}
      - {value: 6, until: {progress: 0.45}}
      - {value: 8, until: {progress: 0.5}}
      - {value: 10, until: {progress: 0.55}}
      - {value: 12, until: {progress: 0.6}}
      - {value: 14, until: {progress: 0.65}}
      - {value: 16, until: {progress: 0.7}}
      - {value: 18, until: {progress: 0.75}}
      - 20
