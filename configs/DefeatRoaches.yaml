# PPO on the unit list, from scratch.
best:
  algo: ppo
  network: relations
  steps: 8M
  screen_size: 64  # at 32, a click on one Marine often lands on its neighbour
  screen_layers: []
  minimap_layers: []
  unit_list: 40
  functions: [select_army, select_point, Attack_screen, Move_screen]
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 96
  optimiser: muon
  learning_rate: 0.003
  final_learning_rate: 0.2
  # Games are cheaper than gradients, so each step is learned from once, in large batches.
  games: 256
  unroll: 16
  epochs: 1
  minibatches: 4
  gae_lambda: 0.9
  value_weight: 30
  # To get past focus fire, near 100, it must keep trying to move single Marines, and learn where to.
  entropy_weight: 0.04
  ground_entropy: false

# A2C on the objects that it reads off the feature layers.
a2c:
  algo: a2c
  network: objects
  steps: 5M  # it settles on focus fire, near 100, and moves on only after 2M steps or so
  objects: 32
  screen_size: 48
  screen_layers: [player_relative, selected, unit_type, unit_density, unit_hit_points]
  minimap_layers: []
  functions: [select_army, select_point, Attack_screen, Move_screen]
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 96
  optimiser: muon
  learning_rate: 0.003
  final_learning_rate: 0.3
  games: 256
  unroll: 8
  standardise_advantages: true
  gae_lambda: 0.9
  value_weight: 20
  entropy_weight: 0.02

a3c:
  like: a2c
  algo: a3c

# With --network=objects, these three are compared with the two above in docs/compare.md.
ppo:
  like: a2c
  algo: ppo
  games: 128
  unroll: 16
  epochs: 2
  minibatches: 4

impala:
  like: a2c
  algo: impala

dqn:
  like: a2c
  algo: dqn
  games: 128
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
  screen_layers: [player_relative, selected, unit_type, unit_hit_points_ratio]
  minimap_layers: []
  functions: [no_op, select_army, select_point, Attack_screen, Move_screen]
  fixed_arguments: [queued, select_add, select_point_act]
  games: 64
  unroll: 32
  epochs: 2
  minibatches: 4

# Lessons from the scripted player, which adds the functions and the unit list that it needs.
teacher:
  open: [algo]
  algo: ppo
  network: relations
  teacher: scripted
  teacher_share: 1
  steps: 1M
  screen_size: 64  # at 32, a click on one Marine often lands on its neighbour
  screen_layers: []
  minimap_layers: []
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 96
  optimiser: muon
  games: 128
  # For RL, if it is given a share.
  learning_rate: 0.0015
  final_learning_rate: 0.2
  unroll: 16
  epochs: 1
  minibatches: 4
  gamma: 0.99
  gae_lambda: 0.9
  entropy_weight: 0.015
  ground_entropy: false

# The same lessons, and then RL.
long:
  like: teacher
  teacher_share: 0.1
  steps: 8M
  games: 256

teacher-layers:
  like: layers
  open: [algo, network]
  teacher: scripted
  steps: 500k
  functions: null
  hidden_size: 64
  width: 32
  depth: 2
  # RL starts from a good policy, which a large step or an entropy bonus would spoil.
  learning_rate: 0.0001
  gamma: 0.98
  gae_lambda: 0.9
  value_weight: 0.5
  entropy_weight: 0
  standardise_advantages: true
