#!/usr/bin/env -S stylegrid run
# The mean style alone, then with each fifth of the components in turn, the largest first.
content: ../samples/photos/coffee.jpg
style: ../samples/paintings
bands:
  first: {count: [0, 0.2]}
  second: {count: [0.2, 0.4]}
  third: {count: [0.4, 0.6]}
  fourth: {count: [0.6, 0.8]}
  fifth: {count: [0.8, 1]}
grid:
  - beta: &none {first: 0, second: 0, third: 0, fourth: 0, fifth: 0}
  - beta: {<<: *none, first: 1}
  - beta: {<<: *none, second: 1}
  - beta: {<<: *none, third: 1}
  - beta: {<<: *none, fourth: 1}
  - beta: {<<: *none, fifth: 1}
size: 256
output: ../../out/figure_5
