# The ablation study's recipe for TongueDx's 13 yes/no labels (arXiv 2607.28148): sigmoids, no LDAM, RandAugment 9.
extends: convnext
head: {softmax: false, cosine: false}
objective: {ldam: 0.0, class_weights: 0.0, reweight_after: 0.0}
augment: {magnitude: 9.0}
