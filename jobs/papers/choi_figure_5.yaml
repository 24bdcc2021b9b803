#!/usr/bin/env -S stylegrid run
# The mean style alone, then with each fifth of the style's variance in turn, the smallest
# components first, and then the whole style. figures.py adds the whitened content.
content: ../samples/photos/chelsea.jpg
style: [../samples/contrasting, ../samples/paintings/van_gogh_cafe_terrace_at_night.jpg]
model: paper
bands:
  0-20: {variance: [0.8, 1]}
  20-40: {variance: [0.6, 0.8]}
  40-60: {variance: [0.4, 0.6]}
  60-80: {variance: [0.2, 0.4]}
  80-100: {variance: [0, 0.2]}
grid:
  - beta: &none {0-20: 0, 20-40: 0, 40-60: 0, 60-80: 0, 80-100: 0}
  - beta: {<<: *none, 0-20: 1}
  - beta: {<<: *none, 20-40: 1}
  - beta: {<<: *none, 40-60: 1}
  - beta: {<<: *none, 60-80: 1}
  - beta: {<<: *none, 80-100: 1}
  - beta: 1
size: 256
style_size: 256
output: ../../out/figure_5
