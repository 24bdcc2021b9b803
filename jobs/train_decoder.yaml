#!/usr/bin/env -S stylegrid run
# A trial of a few minutes: fine-tune the shipped decoder on the sample paintings.
# Point content at photos and style at your own paintings, and raise steps.
# Without start_from it trains from nothing, which takes thousands of steps.
kind: train
content: samples/photos
style: samples/paintings
method: cwft
start_from: shipped
steps: 100
batch: 2
reuse: 4
learning_rate: 0.0002
checkpoint_every: 50
output: ../out/decoder
