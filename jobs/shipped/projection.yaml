#!/usr/bin/env -S stylegrid run
# The recipe of pipeline/weights/projection.safetensors, which also serves AdaIN.
kind: train
content: ../../data/photos
style: ../../data/paintings
method: [projection, adain]
loss: {style_weight: 10, content_weight: 0.6, transform_weight: 2, kl_weight: 0.01}
steps: 864
batch: 2
crop: 128
reuse: 6
learning_rate: 0.001
checkpoint_every: 432
held_out: 3
output: ../../out/shipped/projection
