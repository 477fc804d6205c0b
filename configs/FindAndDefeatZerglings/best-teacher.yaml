minimap_size: 64  # the teacher's strides are finer than a pixel at 32
depth: 1
