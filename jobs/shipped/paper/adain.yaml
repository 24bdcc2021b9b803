#!/usr/bin/env -S stylegrid run
# The papers' baseline, without skips or KL. It was made with `ray job submit`, on two workers.
kind: train
content: ../../../data/photos
style: [../../../data/paintings, ../../../data/paintings_large]
start_from: ../../../out/shipped/paper/projection_5/decoder.safetensors
method: adain
skips: false
loss:
  normalised: true
  style: mean_deviation
  style_layers: {pixels: 1, relu1_1: 1, relu2_1: 1, relu3_1: 1, relu4_1: 1}
  style_weight: 5
  content: distance
  content_layers: {relu4_1: 1}
  content_weight: 1.5
  transform_weight: 0
  identity_weight: 6
  smoothness_weight: 4
  lattice_weight: 20
bold_styles: true
style_size: 384
crop: 96
batch: 4
reuse: 8
steps: 768
workers: 2
seed: 6
checkpoint_every: 256
held_out: 0
output: ../../../out/shipped/paper/adain
