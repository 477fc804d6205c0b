screen_size: 64  # at 32, a click on one Marine often lands on its neighbour
