#!/usr/bin/env -S stylegrid run
# A trial of a few minutes: fine-tune the shipped model on one painting. Compare the first and the
# last sheet in previews/. For real use, point content at many photos and raise steps.
# Without start_from it trains from nothing, which takes thousands of steps.
kind: train
content: samples/photos
style: samples/contrasting/kandinsky_composition_viii.jpg
method: cwft
start_from: shipped
# A model for one painter can give up more of the photo than the shipped one, which serves all.
loss: {transform_weight: 1.5, content_weight: 1, smoothness_weight: 3}
bold_styles: false
steps: 200
batch: 2
reuse: 4
learning_rate: 0.002
checkpoint_every: 100
output: ../out/decoder
