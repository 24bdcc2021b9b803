#!/usr/bin/env -S stylegrid run
# One random painting for each image, in the data set's own tree. Point content and style at your
# data. The images keep their sizes and shapes. jobs/datasets/ has specs for well-known sets.
content: samples/photos
style: samples/paintings
styles_per_image: 1
seed: 0
layout: mirror
grid:
  alpha: {between: [0.8, 1]}
output: ../out/dataset
