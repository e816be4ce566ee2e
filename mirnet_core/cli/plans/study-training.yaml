# The ablation study's losses, augmentation and training strategies (arXiv 2607.28148), for a GPU.
recipe: convnext
base: {split.folds: 5, specialists.count: 0}
metrics: [weighted_f1, macro_f1]
variants:
  ASL: {loss: asl}
  focal: {loss: focal}
  no LDAM: {objective.ldam: 0}
  no label smoothing: {objective.smoothing: 0}
  no EMA: {train.ema: 0}
  strong colour jitter: {augment: {hue: 0.1, saturation: 0.3, value: 0.3}}
  no mixing: {augment.mix: 0}
  RandAugment 9: {augment.magnitude: 9}
  SupCon: {strategies.supcon_epochs: 10}
  curriculum: {strategies.curriculum_epochs: 40}
  # These two need an unlabelled source, and a bundle in data/imported/teacher.
  # pseudo-labels: {strategies.pseudo_labels: true}
  # distillation: {strategies.teacher: teacher}
