# MIRNet's comparator YOLO12n-cls, from random weights, for a GPU. It needs the extra `yolo`.
extends: densenet121
backbone: {name: yolo12n-cls, weights: random}
augment: {randaugment: 2, magnitude: 9.0, magnitude_scale: 30, geometric_only: false, erasing: 0.4}
train: {epochs: 100, batch_size: 16, learning_rate: 0.001, weight_decay: 0.0005}
