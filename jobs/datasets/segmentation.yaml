#!/usr/bin/env -S stylegrid run
# A stylized Cityscapes, Pascal VOC or ADE20K. Label maps and disparity are copied byte for byte,
# and the images keep their sizes, so that the two still fit.
content: ../../data/segmentation
style: ../../data/wikiart
copy:
  # Cityscapes
  - gtFine
  - gtCoarse
  - gtBbox*
  - disparity*
  - camera
  - vehicle*
  # Pascal VOC
  - SegmentationClass*
  - SegmentationObject*
  - Annotations*
  - ImageSets
  # ADE20K: the scene parsing set, and then the full one
  - annotations*
  - "*_seg.png"
  - "*_parts_*.png"
  - instance_*.png
  - ADE_*.json
  - "*.txt"
styles_per_image: 1
layout: mirror
quality: draft
output: ../../out/segmentation
