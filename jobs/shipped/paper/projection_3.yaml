#!/usr/bin/env -S stylegrid run
# Our loss gives truer colours and clearer strokes than the paper's.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/projection_2/decoder.safetensors
method: projection
network: mirror
skips: features
loss:
  style_layers: {pixels: 0.7, relu1_2: 1, relu2_2: 1, relu3_3: 1.3, relu4_1: 1}
  brush_weight: 5
  content_layers: {relu3_3: 1, relu4_1: 1}
  content_weight: 1
  transform_weight: 0
  kl_weight: 0.05
  smoothness_weight: 8
  lattice_weight: 40
  overshoot_weight: 4
bold_styles: true
style_size: 384
crop: 96
batch: 4
reuse: 8
steps: 256
learning_rate: 0.0008
schedule: constant
seed: 2
held_out: 0
output: ../../../out/shipped/paper/projection_3
