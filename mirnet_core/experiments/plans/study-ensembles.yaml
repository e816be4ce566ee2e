# The ablation study's ways to combine views and models (arXiv 2607.28148), for a GPU.
recipe: convnext
base: {split.folds: 5, specialists.count: 0}
metrics: [weighted_f1, macro_f1]
variants:
  one view: {tta.views: 1}
  three views: {tta.views: 3}
  no threshold search: {decide.thresholds: half}
  weak-group specialists: {specialists: {count: 4, force: true}}
  probability averaging: {specialists: {count: 4, by: average, force: true}}
