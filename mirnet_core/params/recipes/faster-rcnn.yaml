# MIRNet's comparator Faster R-CNN, adapted to labels without boxes, for a GPU.
extends: densenet121
backbone: {name: faster-rcnn}
train: {epochs: 24, batch_size: 4, optimiser: sgd, learning_rate: 0.005, weight_decay: 0.0001}
