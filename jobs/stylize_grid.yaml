#!/usr/bin/env -S stylegrid run
# Every sample photo in every sample painting's style, from close to the photo to abstract, in
# three variants.
content: samples/photos
style: [samples/paintings, samples/contrasting]
grid:
  abstraction: [0.3, 0.8]
  variant: [0, 1, 2]
size: 384
output: ../out/grid
