#!/usr/bin/env -S stylegrid run
# Four pairs, each as a 5 x 5 grid of alpha against the strength of the style's leading components.
pairs:
  - {content: samples/photos/astronaut.jpg, style: samples/paintings/van_gogh_cafe_terrace_at_night.jpg}
  - {content: samples/photos/chelsea.jpg, style: samples/paintings/van_gogh_the_harvest.jpg}
  - {content: samples/photos/coffee.jpg, style: samples/paintings/van_gogh_church_at_auvers.jpg}
  - {content: samples/photos/rocket.jpg, style: samples/paintings/van_gogh_painter_on_his_way_to_work.jpg}
bands:
  upper: {variance: [0, 0.5]}
  lower: {variance: [0.5, 1]}
grid:
  alpha: [0.2, 0.4, 0.6, 0.8, 1]
  beta: {upper: [0, 0.25, 0.5, 0.75, 1]}
size: 512
output: ../out/grid
