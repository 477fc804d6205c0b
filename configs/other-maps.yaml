# For a map that has no file of its own: one that you register, or one of the real game's.
layers:
  open: [algo, network]
  algo: a2c
  screen_size: 32
  screen_layers: [player_relative, selected, unit_type, unit_hit_points_ratio]
  minimap_layers: []
  games: 64
  unroll: 8
  steps: 2M
