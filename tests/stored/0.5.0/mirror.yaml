content: classes
style: classes
styles_per_image: 1
layout: mirror
copy: '*.txt'
seed: 1
output: mirror
