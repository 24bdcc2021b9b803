content: samples/photos/chelsea.jpg
style: samples/paintings/van_gogh_the_harvest.jpg
bands: {upper: [0, 16], lower: [16, 256]}
grid: {alpha: [0.5, 1], beta: {upper: [0.5, 1]}}
size: 32
style_size: 64
output: grid
