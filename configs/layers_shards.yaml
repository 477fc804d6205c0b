# CollectMineralShards from feature layers alone. They show no orders, so the Marines move as one.
env: CollectMineralShards
algo: ppo
network: compact
focus: true
width: 16
depth: 1
functions: [select_army, Move_screen]
optimiser: muon
learning_rate: 0.0015
games: 128
unroll: 16
epochs: 1
minibatches: 8
gamma: 0.92
gae_lambda: 0.7
value_weight: 1
entropy_weight: 0.005
steps: 5M
