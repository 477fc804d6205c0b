unit_list: 28
clock: true
functions: [Attack_minimap, Move_minimap]  # the Marines start selected, and the camera can stay
# The last Zerglings of a wave hide where the Marines have not been, so memory pays, and late.
recurrent: true
games: 128
unroll: 64
gamma: 0.995
gae_lambda: 0.95
hidden_size: 64
depth: 1
value_weight: 2
entropy_weight: 0.005
steps: 4M
