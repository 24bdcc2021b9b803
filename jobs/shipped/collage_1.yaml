#!/usr/bin/env -S stylegrid run
# The first stage takes every layer that fits from the standalone model, and learns to mix.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../pipeline/stylegrid/models/weights/standalone.safetensors
collage: true
schedule: constant
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
style_size: 400
loss: {transform_weight: 5, content_weight: 1}
steps: 12800
reuse: 4
learning_rate: 0.0012
seed: 7
held_out: 16
output: ../../out/shipped/collage_1
