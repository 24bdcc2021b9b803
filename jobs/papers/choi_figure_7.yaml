#!/usr/bin/env -S stylegrid run
# The upper half of the components against the lower half.
content: ../samples/photos/astronaut.jpg
style: ../samples/contrasting/hokusai_great_wave.jpg
model: paper
grid:
  beta:
    upper: [0, 0.25, 0.5, 0.75, 1]
    lower: [0, 0.25, 0.5, 0.75, 1]
size: 256
style_size: 256
output: ../../out/figure_7
