# What each part of the method gives, on the study's own data, folds and recipe.
variants:
  without pretraining: {pretrain.enabled: false}
  without the graph: {head.kind: queries}  # mlp, where the graph's nodes share one image vector
  without rules: {objective: {rules: 0.0, related: 0.0}, graph.edits: false, decide.rules: false}
  without specialists: {specialists.count: 0}
  without the colour vote: {specialists.colour: false}
  # From ImageNet, with mirroring and class weights. It answers with each group's likeliest label.
  plain ResNet-18:
    recipe: densenet121
    backbone.name: resnet18.a1_in1k
    head.softmax: true
    objective.class_weights: 0.5
    train: {epochs: 6, learning_rate: 0.002, warmup: 0.3}  # the study's epochs, if it has more
    decide.rules: true
