#!/usr/bin/env -S stylegrid run
# The same loss on new draws.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/projection_6/decoder.safetensors
method: projection
loss:
  style_layers: {pixels: 1.6, relu1_2: 1, relu2_2: 1, relu3_3: 1.3, relu4_1: 1}
  style_weight: 7
  brush_weight: 10
  levelled: true
  content_layers: {pixels: 1, relu4_1: 1, relu4_2: 1}
  content_weight: 2.6
  transform_weight: 0
  kl_weight: 0.06
  identity_weight: 8
  smoothness_weight: 8
  lattice_weight: 40
  overshoot_weight: 4
bold_styles: true
style_size: 384
crop: 192
batch: 1
reuse: 6
steps: 4864
learning_rate: 0.0005
schedule: trapezoid
seed: 7
checkpoint_every: 256
held_out: 0
output: ../../../out/shipped/paper/projection_7
