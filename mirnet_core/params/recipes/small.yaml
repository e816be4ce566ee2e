# The demo's: a little ViT through every stage, with no download.
segmenter: {encoder: test_resnet, steps: 300, learning_rate: 0.01}
pretrain: {width: 64, depth: 2, heads: 2, decoder_width: 32, epochs: 8}
head: {colour_statistics: true}
train: {epochs: 20, learning_rate: 0.003, layer_decay: 1.0}
specialists: {epochs: 3, colour: true}
