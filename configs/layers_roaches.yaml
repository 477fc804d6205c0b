# DefeatRoaches from feature layers alone. From scratch, this network settles at a score of about 30.
env: DefeatRoaches
algo: ppo
teacher: scripted
teacher_share: 1
network: compact
focus: true
width: 16
depth: 1
screen_layers: [player_relative, selected, unit_hit_points_ratio]
optimiser: muon
games: 128
steps: 2M
