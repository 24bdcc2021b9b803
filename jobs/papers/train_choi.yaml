#!/usr/bin/env -S stylegrid run
# Choi's full recipe: four epochs of COCO's 82,783 photos at batch 4. Meant for a GPU.
kind: train
content: ../../data/train2014.zip
style: ../../data/wikiart
method: cwft
network: mirror
skips: false
loss:
  normalised: true
  style: mean_covariance
  style_layers: {relu1_2: 1, relu2_2: 1, relu3_3: 1, relu4_3: 1}
  style_weight: 4  # the paper's 50 is for raw terms; these are relative
  content: distance
  content_layers: {relu3_3: 1}
  content_weight: 1
  transform_weight: 0
  smoothness_weight: 0
  lattice_weight: 0
size: 256
crop: 240
batch: 4
steps: 82783
optimiser: adam
learning_rate: 0.0001
schedule: constant
checkpoint_every: 2000
output: ../../out/choi
