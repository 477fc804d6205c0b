screen_size: 64  # at 32, a click on one Marine often lands on its neighbour
fixed_arguments: [queued, select_add]  # the teacher takes single Marines out of the selection
