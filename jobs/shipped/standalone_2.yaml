#!/usr/bin/env -S stylegrid run
# The second stage adds the transform term, which keeps much more of the subject.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../out/shipped/standalone_1/decoder.safetensors
style_size: 400
loss: {brush_weight: 4, content_weight: 2, transform_weight: 5, smoothness_weight: 6}
steps: 896
batch: 2
reuse: 4
learning_rate: 0.0008
seed: 1
held_out: 8
output: ../../out/shipped/standalone_2
