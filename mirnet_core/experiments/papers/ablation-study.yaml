title: What Makes Deep Learning Work for Traditional Chinese Medicine Tongue Diagnosis?
source: arXiv 2607.28148
caveat: Unlike the paper, every row calibrates its probabilities and decodes by the schema's rules.
plans: [study-models, study-training, study-ensembles]
base: {split.folds: 5, split.stable: false, split.seed: 42}
names: {base: ConvNeXt-T}
laptop_steps: 600
# The teacher `base` is the base row's model of the same fold, which has seen none of the photos that are scored.
variants:
  distillation: {strategies.teacher: base}
  pseudo-labels: {strategies.pseudo_labels: true}
  region attention with distillation and the colour task: {head: {kind: regions, colour_task: 0.1}, strategies.teacher: base}
  strong MixUp with pseudo-labels and distillation:
    augment: {mix: 1.0, cutmix: 0.0, mix_alpha: 1.0, mix_keeps: 0.5}
    strategies: {pseudo_labels: true, teacher: base}
shares:
  an eighth of the photos: {photos: 0.125}
  a quarter of the photos: {photos: 0.25}
  half of the photos: {photos: 0.5}
  a quarter of the labels: {labels: 0.25}
  half of the labels: {labels: 0.5}
  three quarters of the labels: {labels: 0.75}
tables:
  backbones:
    kind: variants
    title: Backbones
    rows: [ConvNeXt-T, ResNet-50, ConvNeXt-S, EfficientNetV2-S, Swin-T, DenseNet-121, DINOv2-S with LoRA]
  losses:
    kind: variants
    title: Losses
    rows: [ConvNeXt-T, BCE on sigmoids, ASL, focal, no LDAM, no label smoothing, 13-label recipe]
  augmentation:
    kind: variants
    title: Augmentation
    rows: [ConvNeXt-T, strong colour jitter, no mixing, strong MixUp, RandAugment 9]
  strategies:
    kind: variants
    title: Training strategies and heads
    rows:
      - ConvNeXt-T
      - no EMA
      - distillation
      - pseudo-labels
      - strong MixUp with pseudo-labels and distillation
      - SupCon
      - 384 pixels
      - curriculum
      - hidden layer of 768
      - region attention
      - region attention with distillation and the colour task
      - region branches
  ensembles:
    kind: variants
    title: Views, thresholds and ensembles
    rows: [ConvNeXt-T, one view, three views, no threshold search, weak-group specialists, probability averaging]
  training_size:
    kind: training size
    title: Score against the number of training photos
    rows: [an eighth of the photos, a quarter of the photos, half of the photos, ConvNeXt-T]
  label_count:
    kind: label count
    title: Score against the number of labels
    rows: [a quarter of the labels, half of the labels, three quarters of the labels, ConvNeXt-T]

own_schema: tonguedx
own_data: >-
  In square brackets is the paper's figure. This study has TongueDx's 13 labels, and the paper scored only its 13-label
  recipe on those, with 11,101 photos. Its other figures are on 976 photos with other labels.
published:
  ConvNeXt-T: {weighted_f1: 0.637}
  ResNet-50: {weighted_f1: 0.602}
  ConvNeXt-S: {weighted_f1: 0.585}
  EfficientNetV2-S: {weighted_f1: 0.585}
  DINOv2-S with LoRA: {weighted_f1: 0.650}
  13-label recipe: {macro_f1: 0.776}  # the paper calls it weighted, but it is the plain mean of its 13 scores
  ASL: {difference: -0.027}
  distillation: {difference: 0.003}
  strong MixUp with pseudo-labels and distillation: {weighted_f1: 0.503}
  SupCon: {difference: -0.040}
  384 pixels: {weighted_f1: 0.608}
  region attention: {weighted_f1: 0.617}
  region attention with distillation and the colour task: {weighted_f1: 0.620}
  region branches: {weighted_f1: 0.300}
  weak-group specialists: {weighted_f1: 0.6625, difference: 0.0205}
  probability averaging: {difference: 0.009}
