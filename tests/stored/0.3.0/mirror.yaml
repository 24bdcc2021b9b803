content: samples/photos
style: samples/paintings
styles_per_image: 1
layout: mirror
method: adain
quality: draft
grid: {alpha: {between: [0.8, 1]}}
size: 32
style_size: 64
output: mirror
