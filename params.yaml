# Every setting of the study. `mirnet use RECIPE` rewrites them, and `dvc exp run -S KEY=VALUE` tries a change.
loss: asl  # asl, bce, plain-bce or focal

schema: mirnet_core/labels/schemas/tongueatlas.yaml  # the labels and their rules
sources:  # `mirnet add` writes these. The demo set is synthetic.
  demo:
    path: data/demo/labelled
    layout: mirnet_core/datasets/layouts/demo.yaml
    role: train
  demo_unlabelled:
    path: data/demo/unlabelled
    layout: mirnet_core/datasets/layouts/demo_unlabelled.yaml
    role: unlabelled

# The synthetic demo set of drawn tongues. Set both counts to 0 to switch it off.
demo:
  photos: 600  # photos with masks and labels
  unlabelled: 150  # photos with neither
  size: 192  # a photo's longer side, in pixels
  seed: 0  # another seed draws other subjects

# Working copies of the photos.
ingest:
  max_side: 1024  # larger photos are shrunk to this many pixels

# The test set. A source's own split wins.
holdout:
  test_share: 0.1  # share of subjects held out for testing
  seed: 42  # another seed holds out other subjects

# Training and validation photos.
split:
  folds: 1  # 1: one validation set; more: cross-validation
  validation_share: 0.111  # share of the training photos set aside to choose epochs and thresholds
  stable: true  # no subject changes fold as the data grows; false: spread each label evenly instead
  seed: 42  # another seed gives other folds

# Model-made masks for photos that have none. They train the segmenter.
automask:
  enabled: false  # draft masks with the two models below, which are downloaded
  waiting: false  # masks are missing: `mirnet use` enables this if its recipe downloads
  photos: 90  # draft at most this many, at about 2 CPU seconds each
  prompts: ["a tongue", "a photo of a tongue", "a human tongue sticking out"]  # what to find
  lookalikes: ["lips", "a smile"]  # refuse a find that fits these better
  detector: google/owlvit-base-patch32  # OWL-ViT, or its folder in data/imported/
  sam: facebook/sam2.1-hiera-tiny  # SAM 2, or its folder in data/imported/
  min_agreement: 0.97  # keep a draft if SAM's answers agree to this Dice
  shadow: 0.4  # trim edges darker than this share of the median; 0 trims none
  seed: 0  # of the choice of photos

# The network that finds the tongue, trained on the photos that have masks.
segmenter:
  model: deeplab  # deeplab, yolo, or none for whole photos and those that are already cut out
  target: tongue  # what is outlined; null for whole photos. `mirnet use` sets it
  from_bundle: null  # train nothing, and use that of a bundle in data/imported/
  encoder: test_resnet  # deeplab's encoder, a timm name
  pretrained: false  # download the encoder's weights
  channels: 32  # width of deeplab's decoder
  yolo_weights: null  # start yolo from this .pt file in data/imported/
  size: 64  # side of the network's input, a multiple of 32
  photos: 2000  # train on at most this many, manual masks first
  steps: 300  # training steps
  batch_size: 12  # scenes per step
  learning_rate: 0.01  # peak rate of AdamW
  seed: 0  # of the weights and the scenes
  min_certainty: 0.5  # below this a photo has no tongue; 0 refuses none

# The mask of every photo that is fitted on.
masks:
  review: 24  # how many of the least certain to export for correction

# Colour correction: by a chart in the photo, or else by the tongue's surroundings against the typical photo's.
correct:
  dehaze: true  # remove haze from the photos that have it
  illuminant: true  # remove colour casts
  shading: true  # even out light that falls from one side
  chart: true  # correct by a 24-patch colour chart, if nearly all training photos show one
  cameras: true  # bring each source, camera or site to the colours of the largest

# The square picture of the tongue, on black, that the networks see.
crop:
  size: 64  # side in pixels
  stretch: false  # fill the square, which gains detail and loses the tongue's proportions
  rim: 0.0  # keep this share of the tongue's longer side around the mask
  margin: 0.02  # black border, as a share of the tongue's longer side

# The graph of labels that appear together in the training rows.
graph:
  percentile: 25  # join two labels if their count reaches this percentile
  edits: true  # join the schema's related labels, and part those that exclude each other

# Masked-autoencoder pretraining on the crops, for `backbone.name: mae`.
pretrain:
  enabled: true  # false: the mae backbone starts from `weights` as they are
  from_bundle: null  # instead, fine-tune from this bundle in data/imported/; `mirnet use --from` sets it
  photos: all  # all but the test photos, or the unlabelled sources alone
  weights: random  # random, facebook/vit-mae-base, or any timm ViT, which brings its own shape
  blocks: null  # keep only the first so many blocks of a timm ViT
  size: null  # the encoder sees the crops shrunk to this side
  patch: 8  # patch side in pixels; it must divide the crops' side
  width: 64  # encoder width
  depth: 2  # encoder blocks
  heads: 2  # encoder attention heads
  decoder_width: 32  # decoder width
  decoder_depth: 1  # decoder blocks
  decoder_heads: 2  # decoder attention heads
  mask_ratio: 0.75  # share of the patches that is hidden
  least_area: 1.0  # random resized crops keep at least this share of the area
  normalise_patches: false  # predict each patch's normalised pixels, which discards colour
  epochs: 8  # passes over the crops
  batch_size: 32  # crops per step
  accumulate: 1  # pass a batch through in this many parts, to save memory
  learning_rate: 0.002  # AdamW's peak rate
  encoder_rate: 1.0  # the encoder learns at this share of that rate
  warmup: 0.08  # share of the steps in which the rate rises
  weight_decay: 0.05  # AdamW's weight decay
  checkpoint_every: 1  # epochs between checkpoints; raise it where epochs take seconds
  seed: 0  # for the weights, the order and the hidden patches

# The network that turns a crop into features.
backbone:
  name: mae  # mae (the pretrain stage's encoder), any timm model, or a comparator
  weights: default  # default, random, or a hub repository such as facebook/dinov2-small
  readout: auto  # auto (a timm ViT's class token, else the mean of the patches), or mean
  frozen: false  # train no backbone weight, and compute its features once
  branches: null  # a timm model, of which five more look at the tongue's zones
  colour_fusion: false  # branches: fuse each zone's colour with its features by attention

# The network that turns features into a score per label.
head:
  kind: graph  # graph (GATv2 over the labels), mlp, regions, linear, queries, ml-decoder, c-gmvae or lgan
  softmax: false  # each exclusive group shares a softmax, in place of `loss`
  cosine: false  # mlp and regions: score softmax groups by 30 × a cosine, as LDAM expects
  colour_statistics: true  # join the tongue's colour percentiles to the features
  nodes: queries  # graph: a learned query per label pools the patches, or all share one image vector
  heads: 4  # graph: attention heads
  width: 16  # graph: channels per attention head; queries and ml-decoder are as wide
  rare_boost: true  # graph: strengthen messages from rare labels
  confidence: true  # graph: weight each edge by how often its labels meet
  dropout: 0.1  # on the graph's attention, or the mlp's hidden layer
  hidden: 512  # mlp and regions: width of the hidden layer
  colour_task: 0.0  # mlp and regions: weight of also predicting the tongue's colour

# The terms added to the loss, and the loss's own constants.
objective:
  rules: 0.1  # weight of the penalty for breaking the schema's rules
  related: 0.0  # weight of the pull between related labels
  prior: 0.05  # weight of the pull of mean predictions towards the prevalences
  prior_form: bernoulli  # the whole divergence, or the one term that the paper prints
  asl_rare_below: 0.1  # asl: exponents (0, 4) under this prevalence, else (1, 1)
  asl_common_negative: 1.0  # asl: the second exponent of the other labels
  asl_weighted: true  # asl: weight each label by the root of mean prevalence over its own
  asl_margin: 0.05  # asl: negatives scored below this cost nothing
  focal_gamma: 2.0  # focal: the exponent
  smoothing: 0.0  # label smoothing
  ldam: 0.0  # softmax: the rarest class's margin, in cosine units
  class_weights: 0.0  # softmax: weight a class by its count to minus this power
  reweight_after: 0.0  # softmax: share of the epochs before those weights apply

# Random changes to training crops. Zero switches one off.
augment:
  mirror: true  # flip left and right
  least_area: 1.0  # random resized crops keep at least this share of the area
  rotate: 0.0  # largest turn, in degrees
  zoom: 0.0  # largest share by which a crop shrinks
  hue: 0.0  # largest shift, as a share of the colour wheel
  saturation: 0.0  # largest relative change
  value: 0.0  # largest relative change of brightness
  blur: 0.0  # largest sd, as a share of the side; half the crops get none
  randaugment: 0  # RandAugment operations per crop
  magnitude: 5.0  # RandAugment's strength
  magnitude_scale: 10  # the strongest magnitude: 10 in timm, 30 in torchvision
  chance: 1.0  # that each of RandAugment's operations is applied
  geometric_only: true  # keep RandAugment away from colours
  erasing: 0.0  # chance of filling a rectangle with noise
  mix: 0.0  # chance that a batch's crops are mixed in pairs
  cutmix: 0.7  # share of the mixing that is CutMix; the rest is MixUp
  mix_alpha: 0.2  # a crop's own share is drawn from Beta(alpha, alpha)
  mix_keeps: 0.7  # and is at least this

# Fine-tuning. Each fold is trained once per seed.
train:
  seeds: [0]  # for example [0, 1, 2]
  epochs: 20  # the epoch with the best validation PR-AUC is kept
  batch_size: 32  # crops per step
  accumulate: 1  # pass a batch through in this many parts, to save memory
  optimiser: adamw  # adamw, or sgd with a momentum of 0.9
  learning_rate: 0.003  # the peak rate, for the head
  backbone_rate: 1.0  # the backbone's top layer learns at this share of it
  layer_decay: 1.0  # each lower layer's rate is this share of the next
  warmup: 0.1  # share of the steps in which the rate rises
  restarts: 0  # times that the cosine decay starts again
  ema: 0.0  # decay of a moving average of the weights; 0 keeps none
  weight_decay: 0.05  # the optimiser's weight decay
  drop_path: 0.0  # stochastic depth in the backbone
  frozen_stages: 0  # keep the stem and this many stages (or blocks) as they are
  lora_rank: 0  # above 0, train only low-rank updates of a transformer backbone
  lora_alpha: 32  # the updates are scaled by lora_alpha / lora_rank
  checkpoint_every: 1  # epochs between checkpoints; raise it where epochs take seconds

# Further ways to train. In the ablation study only distillation gained, by .003; try them on your own data.
strategies:
  teacher: null  # distil from this bundle in data/imported/
  teacher_weight: 0.15  # weight of the divergence from the teacher
  temperature: 4.0  # softens the teacher's and the student's probabilities
  pseudo_labels: false  # train again, with the model's own labels on unlabelled photos
  pseudo_confidence: 0.85  # less certain pseudo-labels stay unknown
  supcon_epochs: 0  # contrastive epochs before fine-tuning
  curriculum_epochs: 0  # afterwards, epochs for the weak groups' own weights alone
  curriculum_groups: 4  # how many groups count as weak there

# Pretraining and fine-tuning on several GPUs or machines. They share each batch, whose size stays as set.
distributed:
  processes: 1  # on each machine; one for each GPU
  machines: 1  # the others join by hand: see the manual's guide to GPUs
  address: 127.0.0.1  # of the machine that runs DVC
  port: 29500  # a free port there

# Extra models for what the base model does worst on validation.
specialists:
  count: 2  # how many weak groups (or labels); 0 trains none
  by: group  # group: a model per weak group; groups or label: one for all weak ones; average: whole models
  below_f1: 1.0  # only what scores under this counts as weak
  raw_f1: false  # judge weakness from raw sigmoids cut at 0.5, as MIRNet does
  retrain: whole  # the base model's head, the whole base model, or a whole model from the start
  backbone: null  # fresh: a timm model, from its pretrained weights, as their own
  size: null  # their own backbone sees the crops shrunk to this side
  rim: null  # and with only this much of crop.rim
  blocks: null  # if it is a ViT, it keeps only its first so many blocks
  frozen_stages: 0  # its stem and this many stages (or blocks) stay as they are
  backbone_rate: 1.0  # the rest of it learns at this share of the rate
  epochs: 3  # passes over the training crops
  learning_rate: 0.001  # AdamW's peak rate
  strong_augment: false  # add RandAugment (2 operations) and random erasing (0.25)
  colour: true  # add a regression on colour statistics, where it helps on validation
  force: false  # use a specialist even where validation does not improve, as the papers do

# Test-time augmentation: each prediction is the mean over several views of the crop.
tta:
  views: 1  # 1; 2 adds the mirror image; 3 and 5 are the ablation study's

# From a classifier's scores to probabilities and labels, fitted on validation photos.
decide:
  calibrate: true  # make probabilities mean what they say
  thresholds: expected  # expected (best expected F1), search (best F1 seen in .35-.55) or half
  rules: true  # decode to the best label set that keeps every rule
  error_rate: 0.05  # mark a group uncertain until only this share of its other answers is wrong

# The warnings for photos unlike the training photos, which mark the groups that their cause can harm.
familiarity:
  false_alarms: 0.02  # share of validation photos warned of; 0 warns of none

# What goes into models/bundle.
bundle:
  runs: first  # the first fold and seed, or the average of all

# The report's table of scores under six simulated camera changes.
robustness:
  photos: 150  # change at most this many test photos; 0 makes no table

# metrics/report.html, which is safe to send, and the page of photos in metrics/photos/.
report:
  photos: true  # false leaves the second page, of patients' photos, empty
