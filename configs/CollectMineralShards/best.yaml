unit_list: 22
functions: [select_point, Move_screen]  # without select_army, the Marines must work apart
width: 48
hidden_size: 128
gamma: 0.99
gae_lambda: 0.85
value_weight: 4
entropy_weight: 0.02
steps: 14M
