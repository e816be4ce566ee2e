# Whether the masked autoencoder helps the little ViT of the small recipe.
recipe: small
base: {split.folds: 3, specialists.count: 0}
variants:
  no pretraining: {pretrain.enabled: false}
