# The ablation study's ConvNeXt-T with weak-group specialists (arXiv 2607.28148), for a GPU.
crop: {size: 320}
backbone: {name: convnext_tiny.fb_in1k, readout: mean}
train: {epochs: 80, batch_size: 16, learning_rate: 0.0002, layer_decay: 1.0, warmup: 0.0, restarts: 3, ema: 0.999}
segmenter: {model: yolo, size: 320, photos: 4000, steps: 10000, batch_size: 32, learning_rate: 0.002}
pretrain: {enabled: false}
head: {kind: mlp, softmax: true, cosine: true, dropout: 0.3}
loss: bce
objective: {rules: 0.0, prior: 0.0, smoothing: 0.1, ldam: 0.5, class_weights: 1.0, reweight_after: 0.5}
augment: {hue: 0.01, saturation: 0.05, value: 0.05, randaugment: 2, magnitude_scale: 30, mix: 0.2}
specialists: {count: 4, retrain: fresh, epochs: 80, learning_rate: 0.0002}
tta: {views: 5}
decide: {thresholds: search}
