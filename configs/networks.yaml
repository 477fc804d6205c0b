# What a minigame's recipe takes on when it serves a network other than its own.

# These wide layers need smaller steps than the compact network.
atari: {learning_rate: 0.0005}
fullyconv: {learning_rate: 0.0005}
fullyconv_lstm: {learning_rate: 0.0005}

# The unit list takes the place of the feature layers.
units: {screen_layers: [], minimap_layers: [], unit_list: 64}
relations: {screen_layers: [], minimap_layers: [], unit_list: 64}

objects:
  objects: 48
  screen_size: 64
  screen_layers:
    [player_relative, selected, unit_type, unit_density, unit_hit_points, unit_hit_points_ratio]
  minimap_layers: []
