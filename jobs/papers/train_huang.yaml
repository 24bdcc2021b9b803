#!/usr/bin/env -S stylegrid run
# Huang's full recipe, with KL and skips. Meant for a GPU.
kind: train
content: ../../data/train2014.zip
style: ../../data/wikiart
method: projection
vgg: vgg19
network: mirror
skips: features
loss:
  normalised: true
  style: mean_deviation
  style_layers: {relu1_1: 1, relu2_1: 1, relu3_1: 1, relu4_1: 1}
  style_weight: 4  # the paper's 10 and 2.5 are for raw terms; these are relative
  kl_weight: 0.05
  content: distance
  content_layers: {relu4_1: 1}
  content_weight: 1
  transform_weight: 0
  smoothness_weight: 0
  lattice_weight: 0
size: 512
crop: 256
batch: 8
steps: 160000
optimiser: adam
learning_rate: 0.0001
schedule: inverse
checkpoint_every: 2000
output: ../../out/huang
