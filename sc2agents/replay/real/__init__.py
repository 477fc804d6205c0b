"""Opens the real game's .SC2Replay files without the game.

`archive` unpacks a file, `history` reads what happened, `inputs` reads what the player did, and
`reconstruction` fills in the motion.
"""
