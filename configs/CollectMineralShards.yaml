# PPO on the unit list, from scratch.
best:
  algo: ppo
  network: relations
  steps: 14M
  screen_size: 32
  screen_layers: []
  minimap_layers: []
  unit_list: 22
  functions: [select_point, Move_screen]  # without select_army, the Marines must work apart
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 128
  width: 48
  optimiser: muon
  learning_rate: 0.003
  # Games are cheaper than gradients, so each step is learned from once, in large batches.
  games: 256
  unroll: 32
  epochs: 1
  minibatches: 8
  gamma: 0.99
  gae_lambda: 0.85
  value_weight: 4
  entropy_weight: 0.02

# A2C on the objects that it reads off the feature layers.
a2c:
  algo: a2c
  network: objects
  steps: 3M
  objects: 22
  screen_size: 48
  screen_layers: [player_relative, selected, unit_type, unit_density]
  minimap_layers: []
  functions: [select_point, Move_screen]  # without select_army, the Marines must work apart
  fixed_arguments: [queued, select_point_act]
  hidden_size: 96
  optimiser: muon
  learning_rate: 0.003
  games: 128
  unroll: 8
  standardise_advantages: true
  gamma: 0.98
  gae_lambda: 0.85
  value_weight: 200
  entropy_weight: 0.02

a3c:
  like: a2c
  algo: a3c

# With --network=objects, these three are compared with the two above in docs/compare.md.
ppo:
  like: a2c
  algo: ppo
  unroll: 16
  epochs: 2
  minibatches: 4

impala:
  like: a2c
  algo: impala

dqn:
  like: a2c
  algo: dqn
  unroll: 16
  replay_size: 50k
  replay_ratio: 1  # games are cheaper than gradients here
  batch_size: 256
  target_period: 50
  n_step: 5
  exploration_share: 0.2

# A convolutional network on the feature layers.
layers:
  open: [algo, network]
  algo: ppo
  steps: 2M
  screen_size: 32
  screen_layers: [player_relative, selected]
  minimap_layers: []
  functions: [no_op, select_army, select_point, Move_screen]
  fixed_arguments: [queued, select_add, select_point_act]
  games: 64
  unroll: 32
  epochs: 2
  minibatches: 4
  gamma: 0.95

units:
  like: layers
  network: units
  screen_layers: []
  unit_list: 22
  depth: 1
  learning_rate: 0.003
  games: 256  # this network is so light that small batches are mostly overhead
  unroll: 16

# Lessons from the scripted player, which adds the functions and the unit list that it needs.
teacher:
  open: [algo]
  algo: ppo
  network: relations
  teacher: scripted
  teacher_share: 0.1
  steps: 8M
  screen_size: 32
  screen_layers: []
  minimap_layers: []
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 128
  width: 48
  optimiser: muon
  learning_rate: 0.002
  games: 256
  unroll: 32
  epochs: 1
  minibatches: 8
  gamma: 0.99
  gae_lambda: 0.85
  value_weight: 4
  entropy_weight: 0.01

# A route needs a deeper look at each shard's neighbours.
long:
  like: teacher
  teacher_share: 0.04
  steps: 16M
  hidden_size: 192
  width: 64
  depth: 3
  learning_rate: 0.0015
  unroll: 16
  minibatches: 4
  entropy_weight: 0.005

teacher-layers:
  like: layers
  open: [algo, network]
  teacher: scripted
  steps: 500k
  functions: null
  hidden_size: 64
  width: 32
  depth: 2
  # Rewards come at once here, and RL soon improves on the lessons.
  learning_rate: 0.0002
  gae_lambda: 0.9
  value_weight: 0.5
  entropy_weight: 0
  standardise_advantages: true
