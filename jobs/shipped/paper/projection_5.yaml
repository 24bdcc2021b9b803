#!/usr/bin/env -S stylegrid run
# More weight on the content.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/projection_4/decoder.safetensors
method: projection
loss:
  style_layers: {pixels: 1.6, relu1_2: 1, relu2_2: 1, relu3_3: 1.3, relu4_1: 1}
  brush_weight: 8
  levelled: true
  content_layers: {pixels: 1, relu3_3: 1, relu4_1: 1}
  content_weight: 2.6
  transform_weight: 0
  kl_weight: 0.03
  identity_weight: 8
  smoothness_weight: 8
  lattice_weight: 40
  overshoot_weight: 4
bold_styles: true
style_size: 384
crop: 192
batch: 1
reuse: 4
steps: 512
learning_rate: 0.0006
schedule: constant
seed: 4
checkpoint_every: 256
held_out: 0
output: ../../../out/shipped/paper/projection_5
