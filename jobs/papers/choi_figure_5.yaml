#!/usr/bin/env -S stylegrid run
# The mean style alone, then with each fifth of the style's variance in turn, the largest
# components first.
content: ../samples/photos/chelsea.jpg
style: [../samples/contrasting, ../samples/paintings]
bands:
  first: {variance: [0, 0.2]}
  second: {variance: [0.2, 0.4]}
  third: {variance: [0.4, 0.6]}
  fourth: {variance: [0.6, 0.8]}
  fifth: {variance: [0.8, 1]}
grid:
  - beta: &none {first: 0, second: 0, third: 0, fourth: 0, fifth: 0}
  - beta: {<<: *none, first: 1}
  - beta: {<<: *none, second: 1}
  - beta: {<<: *none, third: 1}
  - beta: {<<: *none, fourth: 1}
  - beta: {<<: *none, fifth: 1}
size: 384
output: ../../out/figure_5
