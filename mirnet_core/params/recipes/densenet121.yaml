# MIRNet's comparator DenseNet-121, for a GPU. The other comparators share its crops, loss and raw sigmoids cut at 0.5.
segmenter: {encoder: resnet50.a1_in1k, pretrained: true, channels: 256, size: 256, photos: 4000, steps: 10000, batch_size: 32, learning_rate: 0.001}
crop: {size: 224}
pretrain: {enabled: false}
backbone: {name: densenet121.tv_in1k}
head: {kind: linear}
loss: plain-bce
objective: {rules: 0.0, prior: 0.0}
train: {epochs: 50, batch_size: 32, learning_rate: 0.0001, layer_decay: 1.0, warmup: 0.03, weight_decay: 0.01}
specialists: {count: 0}
decide: {calibrate: false, thresholds: half, rules: false}
