# MIRNet's comparator IF-RCNet, from random weights, for a GPU.
extends: densenet121
backbone: {name: if-rcnet, weights: random}
train: {epochs: 20, batch_size: 16, weight_decay: 0.0}
