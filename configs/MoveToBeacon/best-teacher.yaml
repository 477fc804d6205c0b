screen_size: 64  # the teacher aims at the beacon's very edge
depth: 1
steps: 500k
