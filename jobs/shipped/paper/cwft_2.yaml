#!/usr/bin/env -S stylegrid run
# Choi's own loss, on a VGG whose channels are normalised as the paper's were.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/cwft_1/decoder.safetensors
method: cwft
network: mirror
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
bold_styles: true
style_size: 384
crop: 96
batch: 4
reuse: 8
steps: 512
seed: 1
output: ../../../out/shipped/paper/cwft_2
