#!/usr/bin/env -S stylegrid run
# The long stage, with more weight on the content.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/cwft_6/decoder.safetensors
method: cwft
loss:
  style_layers: {pixels: 1.4, relu1_2: 1, relu2_2: 1, relu3_3: 1.3, relu4_2: 1}
  brush_weight: 6
  content_layers: {pixels: 1, relu3_3: 1, relu4_2: 1}
  content_weight: 5.4
  identity_weight: 12
  smoothness_weight: 8
  lattice_weight: 40
  overshoot_weight: 4
bold_styles: true
style_size: 384
crop: 192
batch: 1
reuse: 4
steps: 6656
learning_rate: 0.0005
schedule: trapezoid
seed: 7
checkpoint_every: 256
held_out: 0
output: ../../../out/shipped/paper/cwft_7
