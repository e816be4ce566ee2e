# The ablation study's losses, augmentation and training strategies (arXiv 2607.28148), for a GPU.
recipe: convnext
base: {split.folds: 5, specialists.count: 0}
metrics: [weighted_f1, macro_f1]
variants:
  # A softmax takes the place of `loss`, so these three switch it off.
  BCE on sigmoids:
    head: {softmax: false, cosine: false}
    objective: {ldam: 0, class_weights: 0, reweight_after: 0}
  ASL:
    loss: asl
    head: {softmax: false, cosine: false}
    objective: {ldam: 0, class_weights: 0, reweight_after: 0, asl_rare_below: 0, asl_common_negative: 4, asl_weighted: false}
  focal:
    loss: focal
    head: {softmax: false, cosine: false}
    objective: {ldam: 0, class_weights: 0, reweight_after: 0}
  no LDAM: {objective.ldam: 0}
  no label smoothing: {objective.smoothing: 0}
  no EMA: {train.ema: 0}
  strong colour jitter: {augment: {hue: 0.1, saturation: 0.3, value: 0.3}}
  no mixing: {augment.mix: 0}
  strong MixUp: {augment: {mix: 1.0, cutmix: 0.0, mix_alpha: 1.0, mix_keeps: 0.5}}
  RandAugment 9: {augment.magnitude: 9}
  SupCon: {strategies.supcon_epochs: 10}
  curriculum: {strategies.curriculum_epochs: 40}
  # These two need an unlabelled source, and a bundle in data/imported/teacher.
  # pseudo-labels: {strategies.pseudo_labels: true}
  # distillation: {strategies.teacher: teacher}
