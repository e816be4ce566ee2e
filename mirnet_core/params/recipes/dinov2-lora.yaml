# The ablation study's best single model (arXiv 2607.28148): DINOv2-S with LoRA, for a GPU.
extends: convnext
crop: {size: 336}
backbone: {name: vit_small_patch14_dinov2, weights: facebook/dinov2-small}
train: {lora_rank: 16}
specialists: {count: 0, retrain: whole, epochs: 8, learning_rate: 0.001}  # none, and so the defaults
