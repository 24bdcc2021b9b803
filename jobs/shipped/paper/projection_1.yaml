#!/usr/bin/env -S stylegrid run
# The decoder first learns to invert the VGG. No picture is judged, so these steps are cheap.
kind: train
content: [../../../data/photos, ../../../data/paintings]
style: ../../../data/paintings
method: projection
network: mirror
skips: features
loss: {style: reconstruction, content_weight: 0, transform_weight: 0, smoothness_weight: 0, lattice_weight: 0}
crop: 48
batch: 6
reuse: 3
steps: 240
learning_rate: 0.002
schedule: constant
output: ../../../out/shipped/paper/projection_1
