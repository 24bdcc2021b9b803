content: samples/photos/chelsea.jpg
style: samples/paintings/van_gogh_the_harvest.jpg
size: 48
grid: {abstraction: [0, 0.5], variant: [0, 1]}
output: grid
