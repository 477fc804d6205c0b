depth: 1
gamma: 0.995
gae_lambda: 0.95
entropy_weight: 0.02
steps: 700k  # the score peaks here, and in longer runs falls back to about 4,000
