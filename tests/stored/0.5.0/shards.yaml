content: inputs
style: painting.jpg
styles_per_image: 1
layout: mirror
grid: {alpha: {between: [0.8, 1]}}
output: shards
