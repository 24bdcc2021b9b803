#!/usr/bin/env -S stylegrid run
# The recipe of pipeline/weights/cwft.safetensors. docs/model-card.md describes the data.
kind: train
content: ../../data/photos
style: ../../data/paintings
method: cwft
steps: 4608
batch: 2
crop: 128
reuse: 6
learning_rate: 0.0012
checkpoint_every: 384
held_out: 3
output: ../../out/shipped/cwft
