#!/usr/bin/env -S stylegrid run
# The recipe of weights/vgg/projection.safetensors, which also serves AdaIN.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: [projection, adain]
start_from: ../../../pipeline/stylegrid/models/weights/vgg/cwft.safetensors  # its later stages fit
loss: {style_weight: 14, content_weight: 0.4, transform_weight: 2}
steps: 480
batch: 3
crop: 96
reuse: 6
learning_rate: 0.001
held_out: 3
output: ../../../out/shipped/projection
