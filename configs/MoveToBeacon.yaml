# A convolutional network on the feature layers.
a2c:
  open: [network]
  algo: a2c
  steps: 200k
  screen_size: 32
  screen_layers: [player_relative, selected]
  minimap_layers: []
  # The agent still has to learn to select the Marine. Every other function is masked.
  functions: [no_op, select_army, Move_screen]
  fixed_arguments: [queued, select_add]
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

# The name that every map gives its convolutional recipe.
layers:
  like: a2c

# Slower, but it learns to aim at the beacon's near edge.
objects:
  like: a2c
  network: objects
  steps: 1M
  objects: 2
  screen_size: 64
  screen_layers: [player_relative, selected, unit_type, unit_density]
  width: 32
  optimiser: muon
  learning_rate: 0.003
  games: 128
  value_weight: 50

# Tuned at --set screen_size=16, which takes about a minute of one core.
fullyconv:
  like: layers
  network: fullyconv
  steps: 100k
  final_learning_rate: 0.5
  games: 32
  gae_lambda: 0.95
  value_weight: 0.5
  entropy_weight: 0.02

units:
  like: layers
  network: units
  steps: 100k
  screen_layers: []
  unit_list: 2

# Lessons from the scripted player, which adds the functions and the unit list that it needs.
teacher:
  open: [algo]
  algo: ppo
  network: relations
  teacher: scripted
  teacher_share: 0.5
  # A copy that just misses that edge loses steps, and RL wins them back.
  steps: 2M
  screen_size: 64  # the teacher aims at the beacon's very edge
  screen_layers: []
  minimap_layers: []
  fixed_arguments: [queued, select_add, select_point_act]
  hidden_size: 96
  width: 16
  depth: 2
  optimiser: muon
  learning_rate: 0.0005
  games: 128
  unroll: 32
  epochs: 1
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  value_weight: 5
  entropy_weight: 0
  standardise_advantages: true

long:
  like: teacher
  teacher_share: 0.4
  steps: 5M
  width: 32
  least_spread: 0.05  # the usual blur of a click loses half a beacon an episode
  learning_rate: 0.0003
  games: 256
  unroll: 16
  minibatches: 4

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
  # RL starts from a good policy, which a large step or an entropy bonus would spoil.
  learning_rate: 0.0001
  gae_lambda: 0.9
  value_weight: 0.5
  entropy_weight: 0
