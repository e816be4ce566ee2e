# The model for a laptop: from ImageNet, a ResNet-18 for the segmenter and an EfficientNet-B0 for the classifier.
segmenter: {encoder: resnet18.a1_in1k, pretrained: true, channels: 64, size: 128, photos: 3000, steps: 1000, learning_rate: 0.003}
crop: {size: 224, stretch: true, rim: 0.02, margin: 0.0}
pretrain: {enabled: false}
backbone: {name: efficientnet_b0.ra_in1k}
head: {colour_statistics: true, heads: 4, width: 32}
augment: {rotate: 10.0, zoom: 0.1, blur: 0.006}
train: {epochs: 6, batch_size: 32, learning_rate: 0.002, layer_decay: 0.97, frozen_stages: 1, warmup: 0.1, ema: 0.99, drop_path: 0.1}
specialists: {count: 0, colour: true}
tta: {views: 2}
