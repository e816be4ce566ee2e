# The best model for a laptop, where 1,000 or more photos have labels: half a ViT-Tiny, and an EfficientNet specialist.
# With so many labels, the autoencoder only wears away what ImageNet taught the ViT, so it is off.
segmenter: {encoder: mobilenetv3_large_100.ra_in1k, pretrained: true, channels: 64, size: 128, photos: 3000, steps: 1300, batch_size: 16, learning_rate: 0.003}
crop: {size: 224, stretch: true, rim: 0.02, margin: 0.0}
pretrain: {enabled: false, weights: vit_tiny_patch16_224.augreg_in21k_ft_in1k, blocks: 6, size: 192}
backbone: {readout: mean}
head: {colour_statistics: true, heads: 4, width: 32}
augment: {rotate: 10.0, zoom: 0.1, blur: 0.006}
train: {epochs: 4, batch_size: 16, learning_rate: 0.001, backbone_rate: 0.15, layer_decay: 1.0, frozen_stages: 1, ema: 0.99, drop_path: 0.1}
specialists: {by: groups, count: 5, below_f1: 0.9, retrain: fresh, backbone: efficientnet_b0.ra_in1k, frozen_stages: 1, epochs: 4, colour: true}
