#!/usr/bin/env -S stylegrid run
# Large crops, which hold both calm and busy areas as whole photos do.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/cwft_3/decoder.safetensors
method: cwft
loss:
  style_layers: {pixels: 1, relu1_2: 1, relu2_2: 1, relu3_3: 1.3, relu4_2: 1}
  brush_weight: 6
  content_layers: {pixels: 1, relu3_3: 1, relu4_2: 1}
  content_weight: 2.4
  identity_weight: 8
  smoothness_weight: 8
  lattice_weight: 40
  overshoot_weight: 4
bold_styles: true
style_size: 384
crop: 192
batch: 1
reuse: 8
steps: 256
learning_rate: 0.0008
schedule: trapezoid
seed: 3
checkpoint_every: 256
held_out: 0
output: ../../../out/shipped/paper/cwft_4
