# The student copies the teacher's search poorly, so most of the run is RL, as in best.yaml.
steps: 8M
teacher_share: 0.1
width: 48
hidden_size: 128
games: 256
learning_rate: 0.002
gae_lambda: 0.85
value_weight: 4
entropy_weight: 0.01
