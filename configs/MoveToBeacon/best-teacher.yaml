screen_size: 64  # the teacher aims at the beacon's very edge
depth: 2
# A copy that just misses that edge loses steps, and RL wins them back.
steps: 2M
teacher_share: 0.5
gamma: 0.95
gae_lambda: 0.8
learning_rate: 0.0005
