# The paper's own rules: every function that a minigame offers, every argument free, no hint of what
# to click, and the same options whatever the map.
unmasked:
  algo: a2c
  network: objects
  steps: 2M
  objects: 40
  screen_size: 48
  minimap_size: 32
  screen_layers: [player_relative, selected, unit_type, unit_density, unit_hit_points]
  minimap_layers: [player_relative, selected, camera, visibility_map, pathable]
  clock: true
  suitable_targets: false
  depth: 1
  hidden_size: 96
  optimiser: muon
  learning_rate: 0.003
  final_learning_rate: 0.1
  games: 128
  unroll: 8
  standardise_advantages: true
  gamma: 0.99
  gae_lambda: 0.9
  value_weight: 100
  entropy_weight: 0.005
