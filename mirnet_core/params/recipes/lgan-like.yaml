# Our stand-in for MIRNet's comparator LGAN, from random weights, for a GPU.
extends: densenet121
backbone: {name: cbam-net, weights: random}
head: {kind: lgan}
train: {epochs: 100, learning_rate: 0.001, weight_decay: 0.0}
