#!/usr/bin/env -S stylegrid run
# Huang's own loss, on a VGG whose channels are normalised as the paper's were.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/projection_1/decoder.safetensors
method: projection
network: mirror
skips: features
loss:
  normalised: true
  style: mean_deviation
  style_layers: {relu1_1: 1, relu2_1: 1, relu3_1: 1, relu4_1: 1}
  style_weight: 4
  kl_weight: 0.05
  content: distance
  content_layers: {relu4_1: 1}
  content_weight: 1
  transform_weight: 0
  smoothness_weight: 0
  lattice_weight: 0
bold_styles: true
style_size: 384
crop: 96
batch: 4
reuse: 8
steps: 512
seed: 1
output: ../../../out/shipped/paper/projection_2
