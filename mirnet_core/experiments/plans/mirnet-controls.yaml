# Heads that tell the label graph's part from that of pooling by label, for a GPU.
recipe: mirnet-published
base: {split.folds: 5, specialists.count: 0, train.seeds: [0]}
variants:
  label queries with the graph: {head.nodes: queries}
  label queries without the graph: {head: {kind: queries, nodes: queries}}
  ML-Decoder: {head: {kind: ml-decoder, nodes: queries}}
