# The best model for a laptop, where fewer than 1,000 photos have labels: two thirds of DINOv2-S, after the autoencoder.
extends: cpu
pretrain:
  enabled: true
  weights: vit_small_patch14_dinov2.lvd142m
  blocks: 8
  size: 168
  decoder_width: 96
  decoder_heads: 3
  epochs: 2
  encoder_rate: 0.01
train: {epochs: 8, backbone_rate: 0.03, frozen_stages: 5, ema: 0.0, drop_path: 0.0}
# On so few photos, no second network adds to this one.
specialists: {count: 0, by: group, below_f1: 1.0, retrain: whole, backbone: null, epochs: 8}
