#!/usr/bin/env -S stylegrid run
# The third stage has the default loss, and brings in the other two methods.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../out/shipped/standalone_2/decoder.safetensors
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
style_size: 400
steps: 1500
batch: 4
workers: 2
reuse: 4
learning_rate: 0.0012
schedule: constant
seed: 2
held_out: 8
output: ../../out/shipped/standalone_3
