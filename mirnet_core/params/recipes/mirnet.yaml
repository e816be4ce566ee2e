# MIRNet's networks and training (arXiv 2511.10013) with our calibration, thresholds and decoder, for a GPU.
# Rates are the base rates times batch / 256.
segmenter: {encoder: resnet50.a1_in1k, pretrained: true, channels: 256, size: 256, photos: 4000, steps: 10000, batch_size: 32, learning_rate: 0.001}
crop: {size: 224}
pretrain:
  weights: facebook/vit-mae-base
  encoder_rate: 0.1  # or 500 epochs would wear those weights away
  patch: 16
  width: 768
  depth: 12
  heads: 12
  decoder_width: 512
  decoder_depth: 8
  decoder_heads: 16
  epochs: 500
  batch_size: 512
  learning_rate: 0.001
  warmup: 0.08
head: {nodes: shared, heads: 8, width: 64}
augment: {randaugment: 2, magnitude: 9.0, geometric_only: false, erasing: 0.25}
train: {seeds: [0, 1, 2, 3, 4], epochs: 200, batch_size: 200, learning_rate: 0.00078125, warmup: 0.025, drop_path: 0.1}
specialists: {by: label, count: 5, below_f1: 0.5, retrain: fresh, epochs: 200, learning_rate: 0.00078125}
