#!/usr/bin/env -S stylegrid run
# The second stage: larger crops, and more weight on the content.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: cwft
network: draft
teacher: shipped
start_from: ../../../out/shipped/cwft_draft_1/decoder.safetensors
loss: {style_weight: 15, content_weight: 1, teacher_weight: 20}
steps: 1344
batch: 2
crop: 128
reuse: 4
learning_rate: 0.0012
schedule: constant
seed: 1
checkpoint_every: 448
held_out: 3
output: ../../../out/shipped/cwft_draft_2
