#!/usr/bin/env -S stylegrid run
# ImageNet with one random painting's texture in place of each image's own, as in
# Stylized-ImageNet (Geirhos et al., 2019). The class folders stay, so any loader reads it.
content: ../../data/imagenet
style: ../../data/wikiart
styles_per_image: 1
layout: mirror
size: 256
crop: 224
grid:
  abstraction: 1  # a single pass leaves too much of the photo's own texture
output: ../../out/imagenet
