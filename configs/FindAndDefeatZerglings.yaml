# PPO on the unit list, from scratch.
best:
  algo: ppo
  network: relations
  steps: 4M
  screen_size: 32
  screen_layers: []
  minimap_layers: []
  unit_list: 28
  clock: true
  functions: [Attack_minimap, Move_minimap]  # the Marines start selected, and the camera can stay
  fixed_arguments: [queued, select_add]
  # The last Zerglings of a wave hide where the Marines have not been, so memory pays, and late.
  recurrent: true
  hidden_size: 64
  depth: 1
  optimiser: muon
  learning_rate: 0.003
  games: 128
  unroll: 64
  epochs: 1
  minibatches: 8
  gamma: 0.995
  gae_lambda: 0.95
  value_weight: 2
  entropy_weight: 0.005

# A2C on the objects that it reads off the feature layers.
a2c:
  algo: a2c
  network: objects
  steps: 3M
  objects: 32
  screen_size: 32
  screen_layers: [player_relative, selected, unit_type, unit_density]
  minimap_layers: [player_relative, selected, camera, visibility_map, pathable]
  clock: true
  functions: [Attack_minimap]  # the Marines start selected, and the camera can stay
  fixed_arguments: [queued]
  depth: 1
  optimiser: muon
  learning_rate: 0.003
  games: 128
  unroll: 8
  standardise_advantages: true
  gamma: 0.99
  gae_lambda: 0.9
  value_weight: 50
  entropy_weight: 0.005

a3c:
  like: a2c
  algo: a3c

# A convolutional network on the feature layers.
layers:
  open: [algo, network]
  algo: ppo
  steps: 2M
  screen_size: 32
  screen_layers: [player_relative, unit_hit_points_ratio]
  minimap_layers: [visibility_map, camera, player_relative]
  functions: [no_op, move_camera, select_army, Attack_screen, Attack_minimap]
  fixed_arguments: [queued, select_add]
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
  screen_size: 32
  minimap_size: 64  # the teacher's strides are finer than a pixel at 32
  screen_layers: []
  minimap_layers: []
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 96
  depth: 1
  optimiser: muon
  games: 128
  # For RL, if it is given a share. It has not improved on the lessons here.
  learning_rate: 0.0003
  unroll: 64
  epochs: 1
  minibatches: 8
  gamma: 0.995
  gae_lambda: 0.95
  entropy_weight: 0

teacher-layers:
  like: layers
  open: [algo, network]
  teacher: scripted
  steps: 500k
  functions: null
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 64
  width: 32
  depth: 2
  learning_rate: 0.00002
  # Most steps only walk, so their advantages are mostly the critic's error, and must stay small.
  gamma: 0.95
  gae_lambda: 0.9
  value_weight: 0.5
  entropy_weight: 0
  standardise_advantages: false
