# MIRNet's comparator C-GMVAE, on the features of a frozen ImageNet ResNet-50.
extends: densenet121
backbone: {name: resnet50.a1_in1k, frozen: true}
head: {kind: c-gmvae}
augment: {mirror: false}
train: {epochs: 90, batch_size: 128, learning_rate: 0.002, layer_decay: 0.75, restarts: 1, weight_decay: 0.00001}
