# The ablation study's backbones and heads (arXiv 2607.28148), for a GPU.
recipe: convnext
base: {split.folds: 5, specialists.count: 0}
metrics: [weighted_f1, macro_f1]
variants:
  ResNet-50: {backbone.name: resnet50.a1_in1k, crop.size: 224}
  ConvNeXt-S: {backbone.name: convnext_small.fb_in22k_ft_in1k, train.frozen_stages: 3}
  EfficientNetV2-S: {backbone.name: tf_efficientnetv2_s.in21k_ft_in1k}
  Swin-T: {backbone.name: swin_tiny_patch4_window7_224.ms_in22k_ft_in1k}
  DenseNet-121: {backbone.name: densenet121.tv_in1k}
  DINOv2-S with LoRA:
    backbone: {name: vit_small_patch14_dinov2, weights: facebook/dinov2-small}
    crop.size: 336
    train.lora_rank: 16
  384 pixels: {crop.size: 384, train.batch_size: 32}
  hidden layer of 768: {head.hidden: 768}
  region attention: {head.kind: regions}
  region branches: {backbone: {branches: resnet18.a1_in1k, colour_fusion: true}}
  13-label recipe: {recipe: convnext-13}
