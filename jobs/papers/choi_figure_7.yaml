#!/usr/bin/env -S stylegrid run
# The components that hold the upper half of the variance, against the rest.
content: ../samples/photos/coffee.jpg
style: ../samples/paintings/van_gogh_church_at_auvers.jpg
grid:
  beta:
    upper: [0, 0.25, 0.5, 0.75, 1]
    lower: [0, 0.25, 0.5, 0.75, 1]
size: 256
output: ../../out/figure_7
