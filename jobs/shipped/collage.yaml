#!/usr/bin/env -S stylegrid run
# weights/collage.safetensors. It takes every layer that fits from the standalone model.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../out/shipped/standalone_4/decoder.safetensors
collage: true
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
style_size: 400
loss: {transform_weight: 5, content_weight: 1}
steps: 5760
batch: 4
reuse: 4
learning_rate: 0.0012
seed: 6
held_out: 8
checkpoint_every: 640
output: ../../out/shipped/collage
