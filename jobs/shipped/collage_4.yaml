#!/usr/bin/env -S stylegrid run
# weights/collage.safetensors. The last stage has larger crops.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../out/shipped/collage_3/decoder.safetensors
teacher: ../../pipeline/stylegrid/models/weights/standalone.safetensors
crop: 192
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
style_size: 400
loss: {transform_weight: 5, content_weight: 1}
steps: 1920
reuse: 4
learning_rate: 0.0007
seed: 10
held_out: 16
output: ../../out/shipped/collage_4
