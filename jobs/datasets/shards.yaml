#!/usr/bin/env -S stylegrid run
# A folder of WebDataset tars or of Parquet files. Each gives a shard of the same name, with the
# same labels and captions. Name any images that must stay as they are under `copy`.
content: ../../data/shards
style: ../../data/wikiart
styles_per_image: 1
layout: mirror
quality: draft
output: ../../out/shards
