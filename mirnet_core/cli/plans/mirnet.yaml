# MIRNet's three ablations (arXiv 2511.10013), for a GPU.
recipe: mirnet
base: {split.folds: 5, train.seeds: [0]}
variants:
  no rules: {objective.rules: 0, decide.rules: false}
  MLP head: {head: {kind: mlp, nodes: queries, heads: 4, width: 16}}
  no pretraining: {pretrain.enabled: false}
