# Over best.yaml. The teacher adds the functions and the unit list that it needs.
functions: null
unit_list: null
fixed_arguments: [queued, select_add, select_point_act]
games: 128
gamma: 0.99
steps: 1M
teacher_share: 1
# For RL, if it is given a share: a large step or an entropy bonus would spoil the lessons.
learning_rate: 0.0003
entropy_weight: 0
