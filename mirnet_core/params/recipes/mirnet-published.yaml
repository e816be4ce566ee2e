# MIRNet by its paper's own protocol: a random start, random crops, timm's RandAugment, the printed prior, and raw sigmoids cut at 0.5.
extends: mirnet
pretrain: {weights: random, encoder_rate: 1.0, least_area: 0.2}
augment: {least_area: 0.08, chance: 0.5}
objective: {prior_form: printed}
specialists: {raw_f1: true, force: true}
decide: {calibrate: false, thresholds: half, rules: false}
