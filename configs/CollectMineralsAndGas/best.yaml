depth: 1
gamma: 0.99
entropy_weight: 0.02
steps: 4M
