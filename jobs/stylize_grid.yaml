#!/usr/bin/env -S stylegrid run
# Every sample photo in every sample painting's style, as a grid of alpha and two betas.
content: samples/photos
style: samples/paintings
bands:
  upper: {variance: [0, 0.6]}  # mostly light and shade
  lower: {variance: [0.6, 1]}  # mostly hue and fine strokes
grid:
  alpha: [0.6, 1]
  beta:
    upper: [0.5, 1]
    lower: [0, 0.3, 0.6, 1]
size: 384
output: ../out/grid
