# The ablation study's losses, augmentation and training strategies (arXiv 2607.28148), for a GPU.
recipe: convnext
base: {split.folds: 5, specialists.count: 0}
metrics: [weighted_f1, macro_f1]
variants:
  # A softmax takes the place of `loss`, so these two switch it off.
  ASL:
    loss: asl
    head: {softmax: false, cosine: false}
    objective: {ldam: 0, class_weights: 0, reweight_after: 0}
  focal:
    loss: focal
    head: {softmax: false, cosine: false}
    objective: {ldam: 0, class_weights: 0, reweight_after: 0}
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
