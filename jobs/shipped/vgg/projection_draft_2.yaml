#!/usr/bin/env -S stylegrid run
# The second stage.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: [projection, adain]
network: draft
teacher: shipped
start_from: ../../../out/shipped/projection_draft_1/decoder.safetensors
loss: {style_weight: 14, content_weight: 1, transform_weight: 2, teacher_weight: 50}
steps: 1344
batch: 2
crop: 96
reuse: 6
learning_rate: 0.0015
seed: 1
checkpoint_every: 448
held_out: 3
output: ../../../out/shipped/projection_draft_2
