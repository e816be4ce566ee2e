# Whether the masked autoencoder helps the little ViT of the small recipe.
recipe: small
base: {split.folds: 3, specialists.count: 0, pretrain.epochs: 15, train.epochs: 8}
variants:
  no pretraining: {pretrain.enabled: false}
