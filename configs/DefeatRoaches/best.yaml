screen_size: 64  # at 32, a click on one Marine often lands on its neighbour
unit_list: 40
functions: [select_army, select_point, Attack_screen, Move_screen]
steps: 8M
