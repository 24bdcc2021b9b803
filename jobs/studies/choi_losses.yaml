#!/usr/bin/env -S stylegrid run
# One arm of Choi's figure 3, on a short budget. claims.sh has the others.
kind: train
content: ../../data/photos
style: ../../data/paintings
method: cwft
layer: relu3_3
network: compact
skips: false
loss:
  normalised: true
  style: mean_covariance
  style_layers: {relu1_2: 1, relu2_2: 1, relu3_3: 1, relu4_3: 1}
  style_weight: 4
  content: distance
  content_layers: {relu3_3: 1}
  content_weight: 1
  transform_weight: 0
  smoothness_weight: 0
  lattice_weight: 0
max_styles: 1000
crop: 96
batch: 1
reuse: 16
steps: 3840
held_out: 0
output: ../../out/studies/cwft_covariance
