a2c:
  open: [network]
  algo: a2c
  # Once the pole stays up every action looks alike, and a bonus or rescaled noise would topple it.
  entropy_weight: 0
  standardise_advantages: false

a3c:
  like: a2c
  open: [network]
  algo: a3c

ppo:
  like: a2c
  open: [network]
  algo: ppo

impala:
  like: a2c
  open: [network]
  algo: impala

dqn:
  open: [network]
  algo: dqn
  replay_ratio: 4
  replay_size: 350k  # keep every early fall, or the agent forgets why it balances
  n_step: 5
