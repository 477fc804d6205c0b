# What the maps' best recipes share. Their scores are in docs/results.md.
algo: ppo
network: relations
hidden_size: 96
optimiser: muon
learning_rate: 0.003
# Games are cheaper than gradients, so each step is learned from once, in large batches.
games: 256
unroll: 32
epochs: 1
minibatches: 8
gae_lambda: 0.9
entropy_weight: 0.01
