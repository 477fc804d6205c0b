depth: 1
gamma: 0.99
gae_lambda: 0.8
learning_rate: 0.0015
steps: 2M
