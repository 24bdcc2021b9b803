#!/usr/bin/env -S stylegrid run
# The fourth stage holds its rate for half of its steps, and then lets it fall.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../out/shipped/standalone_3/decoder.safetensors
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
style_size: 400
loss: {transform_weight: 5, content_weight: 1}
steps: 4500
batch: 4
workers: 2
reuse: 4
learning_rate: 0.001
seed: 3
held_out: 8
output: ../../out/shipped/standalone_4
