#!/usr/bin/env -S stylegrid run
# Choi's figure 4: how the losses grow with the number of training styles. Meant for a GPU.
#   for n in 10 100 1000 10000; do
#     stylegrid run jobs/studies/choi_style_count.yaml --set max_styles=$n --output out/styles_$n
#   done
kind: train
content: ../../data/train2014.zip
style: ../../data/wikiart
max_styles: 10
method: cwft
layer: relu3_3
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
crop: 240
steps: 82783
optimiser: adam
learning_rate: 0.0001
schedule: constant
checkpoint_every: 2000
output: ../../out/styles_10
