ignored_units: [Marine]  # they would fill the list, and take no orders
depth: 1
