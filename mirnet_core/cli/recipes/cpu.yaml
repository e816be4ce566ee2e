# The best model for a laptop: DINOv2-S, of which only low-rank updates learn, with a vote by colour statistics.
extends: resnet18
crop: {size: 168}
backbone: {name: vit_small_patch14_dinov2, weights: facebook/dinov2-small}
train: {epochs: 4, learning_rate: 0.0005, lora_rank: 16, frozen_stages: 0, ema: 0.0}
