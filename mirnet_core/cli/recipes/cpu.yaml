# The best model for a laptop: ImageNet ResNet-18s for the segmenter and the classifier.
segmenter: {encoder: resnet18.a1_in1k, pretrained: true, channels: 64, size: 128, photos: 3000, steps: 1000, learning_rate: 0.003}
crop: {size: 192}
pretrain: {enabled: false}
backbone: {name: resnet18.a1_in1k}
head: {colour_statistics: true, heads: 4, width: 32}
train: {epochs: 7, learning_rate: 0.002, layer_decay: 0.95, frozen_stages: 1, warmup: 0.15}
specialists: {retrain: head, epochs: 4, learning_rate: 0.0005}
