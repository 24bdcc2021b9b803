#!/usr/bin/env -S stylegrid run
# A stylized COCO that any COCO loader reads. The images keep their names and sizes, and the
# annotations are copied, panoptic and stuff maps included.
content: ../../data/coco
style: ../../data/wikiart
copy: [annotations, panoptic_*, "*_pixelmaps"]
styles_per_image: 1
layout: mirror
quality: draft
output: ../../out/coco
