# DINOv2-S features, computed once: for quick ablations.
crop: {size: 224}
pretrain: {enabled: false}
backbone: {name: vit_small_patch14_dinov2, weights: facebook/dinov2-small, frozen: true}
head: {colour_statistics: true}
augment: {mirror: false}
train: {epochs: 15, batch_size: 64, learning_rate: 0.001}
specialists: {retrain: head, epochs: 5, learning_rate: 0.0005}
