#!/usr/bin/env -S stylegrid run
# One arm of Huang's table 1, on a short budget. claims.sh has the others.
kind: train
content: ../../data/photos
style: ../../data/paintings
method: projection
network: compact
skips: false
loss:
  normalised: true
  style: mean_deviation
  style_layers: {relu1_1: 1, relu2_1: 1, relu3_1: 1, relu4_1: 1}
  style_weight: 4
  kl_weight: 0
  content: distance
  content_layers: {relu4_1: 1}
  content_weight: 1
  transform_weight: 0
  smoothness_weight: 0
  lattice_weight: 0
crop: 96
batch: 1
reuse: 16
steps: 3840
held_out: 0
output: ../../out/studies/projection
