# What a minigame's recipe takes on when it serves an algorithm other than its own.
a2c: {games: 64, unroll: 8}
a3c: {games: 64, unroll: 8}
impala: {games: 64, unroll: 8}
ppo: {games: 64, unroll: 32, epochs: 2, minibatches: 4}
dqn:
  games: 64
  unroll: 16
  replay_size: 50k
  replay_ratio: 1  # games are cheaper than gradients here
  batch_size: 64
  target_period: 50
  n_step: 5
  exploration_share: 0.2
