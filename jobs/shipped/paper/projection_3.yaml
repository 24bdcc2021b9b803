#!/usr/bin/env -S stylegrid run
# Our loss gives truer colours and clearer strokes. The identity term keeps alpha 0 near the photo.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/projection_2/decoder.safetensors
method: projection
loss:
  style_layers: {pixels: 1, relu1_2: 1, relu2_2: 1, relu3_3: 1.3, relu4_1: 1}
  brush_weight: 8
  levelled: true
  content_layers: {relu3_3: 1, relu4_1: 1}
  content_weight: 1
  transform_weight: 1.5
  kl_weight: 0.03
  identity_weight: 5
  smoothness_weight: 8
  lattice_weight: 40
  overshoot_weight: 4
bold_styles: true
style_size: 384
crop: 96
batch: 4
reuse: 8
steps: 512
learning_rate: 0.0008
schedule: constant
seed: 2
checkpoint_every: 256
held_out: 0
output: ../../../out/shipped/paper/projection_3
