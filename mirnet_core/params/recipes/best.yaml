# The cpu recipe on DINOv2-S, of which only low-rank updates learn. It predicts more slowly.
extends: cpu
crop: {size: 168}
augment: {blur: 0.0}
backbone: {name: vit_small_patch14_dinov2, weights: facebook/dinov2-small}
train: {epochs: 4, learning_rate: 0.0005, lora_rank: 16, frozen_stages: 0, ema: 0.0, drop_path: 0.0}
