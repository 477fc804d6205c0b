unit_list: 128
ignored_units: [Marine]  # they would fill the list, and take no orders
depth: 1
gae_lambda: 0.95
steps: 5M
