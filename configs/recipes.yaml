# The one recipe, and a few departures from it, which list only what they change.
# A value may be given for each map. `for NAME` applies with that algorithm or network, or with a teacher,
# and `for long runs` from 10M steps a map.

unmasked:
  about: Objects read off the layers. Every function is open, and the agent chooses how long to wait.
  steps:
    MoveToBeacon: 1M
    CollectMineralShards: 5M
    FindAndDefeatZerglings: 9M
    other: 3M
  screen_size: 48
  screen_layers:
    [player_relative, selected, unit_type, unit_density, unit_hit_points, unit_hit_points_ratio,
     build_progress, active]
  minimap_layers: [visibility_map, camera, player_relative, selected, pathable]
  objects: 96
  clock: true
  last_action: true
  waits: true
  network: objects
  width: 48
  hidden_size: 128
  depth: 1
  optimiser: muon
  learning_rate: 0.003
  games: 128
  unroll: 8
  gamma: horizon  # it looks ahead over a third of the episode
  gae_lambda: 0.9
  standardise_advantages: true
  value_weight: 5
  least_value_loss: 0.2
  entropy_weight: 0.02
  final_entropy_weight: 0
  exploration_steps: 5M
  detours: 0.015
  refusal_weight: 0.5
  # Longer returns owe less to the critic's errors. They learn more slowly, but further.
  for long runs: {unroll: 32, gae_lambda: 0.98}
  for ppo: {unroll: 16, epochs: 2, minibatches: 4}
  for dqn:
    unroll: 16
    replay_size: 50k
    replay_ratio: 1  # games are cheaper than gradients here
    batch_size: 256
    target_period: 50
    n_step: 5
    exploration_share: 0.2
  # All lessons. If RL is given a share, a large step or an entropy bonus would spoil them.
  for teacher: {steps: 1M, teacher_share: 1, learning_rate: 0.0005, entropy_weight: 0, detours: 0}

masked:
  about: The same, with only the functions that the map has a use for.
  functions: useful

units:
  about: The game's unit list in place of the layers, and masked.
  functions: useful
  screen_size: 64
  screen_layers: []
  minimap_layers: []
  objects: 0
  unit_list: 256

layers:
  about: A convolutional network on the pixels, masked, with no waits. The move-only ids take it.
  steps: {MoveToBeacon: 200k, other: 2M}
  functions: useful
  fixed_arguments: [queued, select_add]
  screen_size: 32
  screen_layers:
    MoveToBeacon: [player_relative, selected]
    CollectMineralShards: [player_relative, selected]
    other: [player_relative, selected, unit_type, unit_hit_points_ratio, build_progress]
  minimap_layers: {FindAndDefeatZerglings: [visibility_map, camera, player_relative], other: []}
  objects: 0
  clock: {CollectMineralsAndGas: true, BuildMarines: true, other: false}
  last_action: false
  waits: false
  network: compact
  width: {MoveToBeacon: 16, other: 32}
  hidden_size: 64
  depth: {MoveToBeacon: 0, other: 2}
  optimiser: adam
  learning_rate: {MoveToBeacon: 0.004, other: 0.001}
  games: 64
  unroll: 8
  gamma: {MoveToBeacon: 0.9, other: horizon}
  gae_lambda: {MoveToBeacon: 0.8, other: 0.95}
  least_value_loss: 0
  entropy_weight: 0.003
  detours: 0
  refusal_weight: 0
  for a3c: {optimiser: rmsprop, learning_rate: 0.002}
  for dqn: {learning_rate: 0.002, batch_size: 64}
  # Wide layers need smaller steps.
  for atari: {learning_rate: 0.0005}
  for fullyconv: {learning_rate: 0.0005}
  for fullyconv_lstm: {learning_rate: 0.0005}
  for teacher: {learning_rate: 0.0001}

paper:
  about: The A3C of Vinyals et al. 2017, cut down to one machine.
  algo: a3c
  steps: 75M  # 600M game loops
  screen_size: 24  # the paper's 64 would make 116M weights
  screen_layers:
    [visibility_map, player_relative, unit_type, selected, unit_hit_points, unit_hit_points_ratio,
     unit_density, unit_density_aa]
  minimap_layers: [visibility_map, camera, player_relative, selected]
  objects: 0
  clock: false
  last_action: false
  waits: false
  network: fullyconv
  optimiser: rmsprop
  learning_rate: 0.0005  # the paper drew 100 rates from 1e-5 to 1e-3, and reported the best run
  final_learning_rate: 0.5
  games: 16  # for each actor; the paper has 64 actors of one game
  unroll: 40
  gamma: 0.99
  gae_lambda: 1.0
  standardise_advantages: false
  value_weight: 0.5
  least_value_loss: 0
  entropy_weight: 0.001
  final_entropy_weight: 1
  detours: 0
  refusal_weight: 0

# Other environments take no recipe, but for this one, which departs from the options' own defaults.
CartPole-v1:
  # Once the pole stays up every action looks alike, and a bonus or rescaled noise would topple it.
  entropy_weight: 0
  standardise_advantages: false
  # Keep every early fall, or the agent forgets why it balances.
  for dqn: {replay_ratio: 4, replay_size: 350k, n_step: 5}

useful:
  MoveToBeacon: [select_army, Move_screen]
  CollectMineralShards: [select_army, select_point, Move_screen]
  FindAndDefeatZerglings: [move_camera, select_army, Attack_screen, Attack_minimap]
  DefeatRoaches: [select_army, select_point, Attack_screen, Move_screen]
  DefeatZerglingsAndBanelings: [select_army, select_point, Attack_screen, Move_screen]
  CollectMineralsAndGas:
    [select_point, select_idle_worker, Harvest_Gather_screen, Rally_Workers_screen,
     Train_SCV_quick, Build_SupplyDepot_screen, Build_Refinery_screen, Build_CommandCenter_screen]
  BuildMarines:
    [select_point, select_idle_worker, Harvest_Gather_screen, Train_SCV_quick, Train_Marine_quick,
     Build_SupplyDepot_screen, Build_Barracks_screen]
