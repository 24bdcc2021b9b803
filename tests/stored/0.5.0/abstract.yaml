content: inputs/0.tar
style: painting.jpg
layout: mirror
grid: {abstraction: {between: [0.2, 0.4]}}
output: abstract
