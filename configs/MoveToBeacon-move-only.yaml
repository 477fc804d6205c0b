# For SC2MoveToBeacon-v0 and -v1, which fix their own observations and actions.
a2c:
  open: [network]
  algo: a2c
  # These ids are 64 px, which costs more for each step than the map at 32.
  steps: 150k
  width: 16
  depth: 0
  learning_rate: 0.004
  games: 64
  unroll: 8
  gamma: 0.9
  gae_lambda: 0.8
  value_weight: 5
  entropy_weight: 0.003
  standardise_advantages: true

a3c:
  like: a2c
  open: [network]
  algo: a3c
  learning_rate: 0.002

ppo:
  like: a2c
  open: [network]
  algo: ppo
  learning_rate: 0.003
  unroll: 32
  epochs: 2
  minibatches: 4

impala:
  like: a2c
  open: [network]
  algo: impala

dqn:
  like: a2c
  open: [network]
  algo: dqn
  learning_rate: 0.002
  unroll: 16
  replay_size: 50k
  replay_ratio: 1  # games are cheaper than gradients here
  batch_size: 64
  target_period: 50
  n_step: 5
  exploration_share: 0.2
