#!/usr/bin/env -S stylegrid run
# The third stage: a falling rate, and more weight on the teacher's pictures.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: cwft
network: draft
teacher: shipped
start_from: ../../../out/shipped/cwft_draft_2/decoder.safetensors
loss: {style_weight: 15, content_weight: 1, teacher_weight: 60}
steps: 1152
batch: 2
crop: 128
reuse: 4
learning_rate: 0.0009
seed: 2
checkpoint_every: 384
held_out: 3
output: ../../../out/shipped/cwft_draft_3
