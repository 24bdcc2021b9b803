#!/usr/bin/env -S stylegrid run
# The components that hold the upper half of the variance, against the rest.
content: ../samples/photos/astronaut.jpg
style: ../samples/contrasting/hokusai_great_wave.jpg
grid:
  abstraction: 0.8
  beta:
    upper: [0, 0.25, 0.5, 0.75, 1]
    lower: [0, 0.25, 0.5, 0.75, 1]
size: 384
output: ../../out/figure_7
