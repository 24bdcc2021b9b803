#!/usr/bin/env -S stylegrid run
# With less of the teacher, the style loss brings the strokes back.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../out/shipped/collage_2/decoder.safetensors
teacher: ../../pipeline/stylegrid/models/weights/standalone.safetensors
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
style_size: 400
loss: {transform_weight: 5, content_weight: 1}
steps: 1280
reuse: 4
learning_rate: 0.0008
seed: 9
held_out: 16
output: ../../out/shipped/collage_3
