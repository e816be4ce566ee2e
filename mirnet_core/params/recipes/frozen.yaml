# DINOv2-S features, computed once: for quick ablations.
segmenter: {encoder: mobilenetv3_large_100.ra_in1k, pretrained: true, channels: 64, size: 128, photos: 3000, steps: 1300, batch_size: 16, learning_rate: 0.003}
crop: {size: 224, rim: 0.02, margin: 0.0}
pretrain: {enabled: false}
backbone: {name: vit_small_patch14_dinov2, weights: facebook/dinov2-small, frozen: true}
head: {colour_statistics: true}
augment: {mirror: false}
train: {epochs: 10, batch_size: 64, learning_rate: 0.001}
specialists: {retrain: head, epochs: 5, learning_rate: 0.0005}
