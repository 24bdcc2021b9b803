#!/usr/bin/env -S stylegrid run
# A stylized Cityscapes, Pascal VOC or ADE20K. The label maps are copied byte for byte, and the
# images keep their sizes, so that the two still fit.
content: ../../data/segmentation
style: ../../data/wikiart
copy:
  - gtFine
  - gtCoarse
  - SegmentationClass*
  - SegmentationObject*
  - Annotations
  - ImageSets
  - annotations
styles_per_image: 1
layout: mirror
quality: draft
output: ../../out/segmentation
