content: classes/cat/a.jpg
style: painting.jpg
grid: {abstraction: [0, 0.3]}
output: grid
