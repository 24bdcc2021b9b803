#!/usr/bin/env -S stylegrid run
# weights/painter.safetensors: edition 3's model, tuned on today's collages and subject maps.
kind: train
content: ../../data/photos
style: [../../data/paintings, ../../data/paintings_large]
start_from: ../../pipeline/stylegrid/models/weights/collage.safetensors
teacher: ../../pipeline/stylegrid/models/weights/collage.safetensors
method: [cwft, cwft, cwft, projection, cwft, cwft, cwft, adain]
collage_share: 0.75
style_size: 400
loss:
  levelled: true
  brush_weight: 12
  transform_weight: 4
  content_weight: 2
  paint_weight: 2
  teacher_weight: 100
steps: 1536
batch: 3
reuse: 4
learning_rate: 0.0007
seed: 11
held_out: 0
output: ../../out/shipped/painter
