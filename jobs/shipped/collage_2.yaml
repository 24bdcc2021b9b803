#!/usr/bin/env -S stylegrid run
# By now the single passes have a grain that suits no painter. The teacher takes it out.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../out/shipped/collage_1/decoder.safetensors
teacher: ../../pipeline/stylegrid/models/weights/standalone.safetensors
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
style_size: 400
loss: {transform_weight: 5, content_weight: 1, teacher_weight: 400}
steps: 1280
reuse: 4
learning_rate: 0.0012
seed: 8
held_out: 16
output: ../../out/shipped/collage_2
