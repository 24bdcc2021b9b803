#!/usr/bin/env -S stylegrid run
# The first of two stages that made weights/vgg/cwft.safetensors.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: cwft
loss: {smoothness_weight: 8, lattice_weight: 50}
steps: 2304
batch: 2
reuse: 6
learning_rate: 0.0012
schedule: constant
held_out: 3
output: ../../../out/shipped/cwft_1
