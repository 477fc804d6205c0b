# For SC2CollectMineralShards-v0, -v1 and -v2, which fix their own observations and actions.
ppo:
  open: [algo, network]
  algo: ppo
  # These ids are 64 px, which costs more for each step than the map at 32.
  steps: 500k
  games: 64
  unroll: 32
  epochs: 2
  minibatches: 4
  gamma: 0.95
