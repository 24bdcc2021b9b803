#!/usr/bin/env -S stylegrid run
# The first stage of weights/standalone.safetensors: from nothing, at a constant rate.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
network: standalone
collage: false
style_size: 400
loss: {brush_weight: 4, content_weight: 3, transform_weight: 0, smoothness_weight: 6}
steps: 5000
batch: 4
workers: 2
reuse: 4
learning_rate: 0.002
schedule: constant
held_out: 8
output: ../../out/shipped/standalone_1
