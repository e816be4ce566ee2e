# Loss, head, rules and specialists on cached DINOv2 features, for a laptop.
recipe: frozen
base: {split.folds: 5, specialists.count: 0, train.epochs: 6}
variants:
  BCE: {loss: bce}
  focal: {loss: focal}
  MLP head: {head.kind: mlp}
  no rule penalty: {objective.rules: 0}
  no decoder: {decide.rules: false}
  specialists: {specialists.count: 2}
  averaging: {specialists: {count: 2, by: average, retrain: fresh, epochs: 6, learning_rate: 0.001}}
