#!/usr/bin/env -S stylegrid run
# The first of three stages that made weights/vgg/cwft-draft.safetensors. For those weights
# the small encoder stayed as fitted in this stage, so this spec should do somewhat better.
kind: train
content: ../../../data/photos
style: ../../../data/paintings
method: cwft
network: draft
teacher: shipped
loss: {style_weight: 15, teacher_weight: 20}
steps: 1440
batch: 2
crop: 96
reuse: 6
learning_rate: 0.002
checkpoint_every: 720
held_out: 3
output: ../../../out/shipped/cwft_draft_1
