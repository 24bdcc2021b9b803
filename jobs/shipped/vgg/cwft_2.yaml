#!/usr/bin/env -S stylegrid run
# The second stage: new crops, a falling rate, and more weight against hatching.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: cwft
start_from: ../../../out/shipped/cwft_1/decoder.safetensors
steps: 1536
batch: 2
reuse: 4
learning_rate: 0.0005
seed: 1
checkpoint_every: 384
held_out: 3
output: ../../../out/shipped/cwft_2
