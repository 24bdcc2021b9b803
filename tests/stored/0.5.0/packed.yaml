content: classes
style: painting.jpg
layout: mirror
shard_size: 2
exclude: bee
copy: '*.txt'
output: packed
