#!/usr/bin/env -S stylegrid run
# The first of two stages that made weights/vgg/projection-draft.safetensors. For those weights
# the small encoder stayed as fitted in this stage, so this spec should do somewhat better.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: [projection, adain]
network: draft
teacher: shipped
loss: {style_weight: 12, content_weight: 0.6, transform_weight: 2, teacher_weight: 30}
steps: 256
batch: 2
crop: 96
reuse: 6
learning_rate: 0.002
held_out: 3
output: ../../../out/shipped/projection_draft_1
