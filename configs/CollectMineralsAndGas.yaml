# PPO on the unit list, from scratch.
best:
  algo: ppo
  network: relations
  steps: 700k  # the score peaks here, and in longer runs falls back to about 4,000
  screen_size: 32
  screen_layers: []
  minimap_layers: []
  unit_list: 64
  clock: true  # what is worth building depends on the time left
  functions:
    [no_op, select_point, select_idle_worker, Harvest_Gather_screen, Rally_Workers_screen,
     Train_SCV_quick, Build_SupplyDepot_screen, Build_Refinery_screen, Build_CommandCenter_screen]
  fixed_arguments: [queued]
  hidden_size: 96
  depth: 1
  optimiser: muon
  learning_rate: 0.003
  # Games are cheaper than gradients, so each step is learned from once, in large batches.
  games: 256
  unroll: 32
  epochs: 1
  minibatches: 8
  gamma: 0.995
  gae_lambda: 0.95
  entropy_weight: 0.02

# A2C on the objects that it reads off the feature layers.
a2c:
  algo: a2c
  network: objects
  steps: 1.2M
  wrap: [supply_bonus]  # without it, some seeds never train an SCV
  objects: 48
  screen_size: 48
  screen_layers: [player_relative, selected, unit_type, unit_density, active, build_progress]
  minimap_layers: []
  clock: true  # what is worth building depends on the time left
  functions:  # no Refinery: minerals score faster, and the fields are never all taken
    [select_point, select_idle_worker, Harvest_Gather_screen, Rally_Workers_screen,
     Train_SCV_quick, Build_SupplyDepot_screen]
  fixed_arguments: [queued]
  ground_entropy: false  # so that a builder learns to stay near
  depth: 1
  optimiser: muon
  learning_rate: 0.003
  games: 128
  unroll: 8
  standardise_advantages: true
  gamma: 0.995
  gae_lambda: 0.95
  value_weight: 200
  entropy_weight: 0.01

a3c:
  like: a2c
  algo: a3c

# A convolutional network on the feature layers.
layers:
  open: [algo, network]
  algo: ppo
  steps: 2M
  screen_size: 32
  screen_layers: [selected, unit_type]
  minimap_layers: []
  clock: true  # what is worth building depends on the time left
  functions:
    [no_op, select_point, select_idle_worker, Harvest_Gather_screen, Rally_Workers_screen,
     Train_SCV_quick, Build_SupplyDepot_screen, Build_Refinery_screen, Build_CommandCenter_screen]
  fixed_arguments: [queued]
  games: 64
  unroll: 32
  epochs: 2
  minibatches: 4
  gamma: 0.997

# Lessons from the scripted player, which adds the functions and the unit list that it needs.
teacher:
  open: [algo]
  algo: ppo
  network: relations
  teacher: scripted
  teacher_share: 1
  steps: 1M
  screen_size: 32
  screen_layers: []
  minimap_layers: []
  clock: true  # what is worth building depends on the time left
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 96
  depth: 1
  optimiser: muon
  # For RL, if it is given a share: a large step or an entropy bonus would spoil the lessons.
  learning_rate: 0.0003
  games: 128
  unroll: 32
  epochs: 1
  minibatches: 8
  gamma: 0.99
  gae_lambda: 0.9
  entropy_weight: 0

# More lessons cure a copy's slips. RL does not: their cost comes too late for it to see.
long:
  like: teacher
  steps: 4M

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
  # A building pays off minutes later, beyond what a young critic sees. Larger steps undo the lessons.
  learning_rate: 0.00001
  gamma: 0.98
  gae_lambda: 0.9
  value_weight: 0.5
  entropy_weight: 0
  standardise_advantages: false
