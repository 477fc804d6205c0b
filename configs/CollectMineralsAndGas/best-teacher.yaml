depth: 1
