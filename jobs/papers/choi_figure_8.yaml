#!/usr/bin/env -S stylegrid run
# Two styles, mixed apart in the upper and the lower half of their components.
pairs:
  - content: ../samples/photos/astronaut.jpg
    style:
      - ../samples/contrasting/hokusai_great_wave.jpg
      - ../samples/contrasting/kandinsky_composition_viii.jpg
model: paper
grid:
  mix:
    upper: &steps [[0, 4], [1, 3], [2, 2], [3, 1], [4, 0]]
    lower: *steps
size: 256
style_size: 256
output: ../../out/figure_8
