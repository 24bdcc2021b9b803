#!/usr/bin/env -S stylegrid run
# Style strength: alpha, with every beta at 1.
content: ../samples/photos/coffee.jpg
style: [../samples/contrasting, ../samples/paintings/van_gogh_cafe_terrace_at_night.jpg]
model: paper
grid:
  alpha: [0, 0.25, 0.5, 0.75, 1]
size: 256
style_size: 256
output: ../../out/figure_6
