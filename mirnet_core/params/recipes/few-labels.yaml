# The best model for a laptop, where fewer than 1,000 photos have labels: the autoencoder, and a DINOv2 specialist.
# The autoencoder teaches the ViT-Tiny colour. It would wear away what DINOv2 knows of fissures and edges.
extends: cpu
pretrain: {enabled: true, decoder_width: 96, decoder_heads: 3, epochs: 3, encoder_rate: 0.03}
train: {epochs: 10, backbone_rate: 0.1, ema: 0.0, drop_path: 0.0}
specialists: {backbone: vit_small_patch14_dinov2.lvd142m, size: 168, blocks: 8, frozen_stages: 5, backbone_rate: 0.03, epochs: 8}
