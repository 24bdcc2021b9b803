#!/usr/bin/env -S stylegrid run
# Stylized-ImageNet's recipe: one random painting for each image, in the data set's own tree.
# Point content and style at your data. Drop size and crop to keep boxes and masks valid.
content: samples/photos
style: samples/paintings
exclude: ["*_mask.*"]
styles_per_image: 1
seed: 0
layout: mirror
size: 256
crop: 224
grid:
  alpha: {between: [0.8, 1]}
output: ../out/dataset
