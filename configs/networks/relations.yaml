# The unit list takes the place of the feature layers.
screen_layers: []
minimap_layers: []
unit_list: 64
