# MIRNet's three ablations, which are of the model without boosting, and its boosting (arXiv 2511.10013), for a GPU.
recipe: mirnet-published
base: {split.folds: 5, specialists.count: 0, train.seeds: [0]}
variants:
  no rules: {objective.rules: 0, graph.edits: false}
  MLP head: {head: {kind: mlp, nodes: queries, heads: 4, width: 16}}
  no pretraining: {pretrain.enabled: false}
  boosting: {specialists.count: 5}
