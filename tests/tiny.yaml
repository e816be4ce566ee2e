# Every stage, for a few seconds.
holdout: {test_share: 0.2}
split: {validation_share: 0.25}
segmenter: {encoder: test_resnet, channels: 16, steps: 100, batch_size: 8, learning_rate: 0.01, min_certainty: 0.0}
masks: {review: 2}
crop: {size: 32}
pretrain: {width: 24, depth: 1, heads: 2, decoder_width: 16, epochs: 2}
head: {kind: mlp, colour_statistics: true}
train: {epochs: 4, batch_size: 16}
specialists: {count: 1, epochs: 1, force: true, colour: true}
robustness: {photos: 2}
