unit_list: 28
clock: true
functions: [Attack_minimap, Move_minimap]  # the Marines start selected, and the camera can stay
depth: 1
value_weight: 2
steps: 16M
