# Each stage depends on its note in data/code, and so reruns when the code that it imports changes.
# `python -m tools.sync` keeps the params of the sections that are listed key by key.
stages:
  code:
    desc: Note the code that each stage runs, without its comments and docstrings.
    cmd: python -m stages.code
    deps:
      - mirnet_core
      - stages
    outs:
      - data/code
  settings:
    desc: Check every setting, and warn of those that have no effect.
    cmd: python -m stages.settings
    deps:
      - data/code/settings.json
      - params.yaml
      - ${schema}
    outs:
      - data/settings.json
      - metrics/settings.css: {cache: false}
  demo:
    desc: Draw the synthetic demo set.
    cmd: python -m stages.demo
    params: [demo.photos, demo.unlabelled, demo.size, demo.seed]
    deps:
      - data/code/demo.json
      - data/settings.json
      - mirnet_core/labels/schemas/tongueatlas.yaml
    outs:
      - data/demo
  ingest:
    foreach: ${sources}
    do:
      desc: Read a source into working copies of its photos, with its labels apart.
      cmd: python -m stages.ingest ${key}
      params: [schema, ingest, 'sources.${key}']
      deps:
        - data/code/ingest.json
        - data/settings.json
        - ${item.path}
        - ${item.layout}
        - ${schema}
      outs:
        - data/ingested/${key}
  holdout:
    desc: Set the test photos aside, and audit all sources together.
    cmd: python -m stages.holdout
    params: [schema, sources, holdout]
    deps:
      - data/code/holdout.json
      - data/ingested
      - data/imports/holdout.json
      - suggested.txt
      - ${schema}
    outs:
      - data/fit/photos.zip
      - data/fit/labels.npz
      - data/fit/records.csv
      - data/fit/ratings.npz
      - data/fit/cameras.json
      - data/fit/hashes.npy
      - data/fit/clusters.npy
      - data/fit/schema.json
      - data/test
      - metrics/audit.json
  split:
    desc: Divide the labelled photos into training and validation photos, or folds.
    cmd: python -m stages.split
    params: [split]
    deps:
      - data/code/split.json
      - data/fit/labels.npz
      - data/fit/records.csv
      - suggested.txt
    outs:
      - data/folds.json
  imports:
    desc: Note which files of data/imported each stage starts from.
    cmd: python -m stages.imports
    params:
      - automask.detector
      - automask.sam
      - segmenter.from_bundle
      - segmenter.yolo_weights
      - pretrain.from_bundle
      - strategies.teacher
      - schema
    deps:
      - data/code/imports.json
      - data/settings.json
      - data/imported
      - ${schema}
    outs:
      - data/imports/automask.json
      - data/imports/holdout.json
      - data/imports/segmenter.json
      - data/imports/pretrain.json
      - data/imports/teacher.json
  automask:
    desc: Draft masks for a sample of the photos that have none.
    cmd: python -m stages.automask
    params: [automask]
    deps:
      - data/code/automask.json
      - data/fit/photos.zip
      - data/imports/automask.json
    outs:
      - data/drafts.zip
      - metrics/automask
  segmenter:
    desc: Train the network that finds the tongue.
    cmd: python -m stages.segmenter
    params:
      - segmenter.model
      - segmenter.target
      - segmenter.from_bundle
      - segmenter.encoder
      - segmenter.pretrained
      - segmenter.channels
      - segmenter.yolo_weights
      - segmenter.size
      - segmenter.photos
      - segmenter.steps
      - segmenter.batch_size
      - segmenter.learning_rate
      - segmenter.seed
    deps:
      - data/code/segmenter.json
      - data/fit/photos.zip
      - data/drafts.zip
      - data/manual_masks
      - data/imports/segmenter.json
    outs:
      - models/trained/segmenter
      - metrics/curves/segmenter.csv
  masks:
    desc: Find the tongue in every photo that is fitted on.
    cmd: python -m stages.masks
    params:
      - masks
      - segmenter.model
      - segmenter.target
      - segmenter.from_bundle
      - segmenter.encoder
      - segmenter.pretrained
      - segmenter.channels
      - segmenter.yolo_weights
      - segmenter.size
      - segmenter.photos
      - segmenter.steps
      - segmenter.batch_size
      - segmenter.learning_rate
      - segmenter.seed
      - segmenter.min_certainty
    deps:
      - data/code/masks.json
      - data/fit/photos.zip
      - data/manual_masks
      - models/trained/segmenter
    outs:
      - models/segmenter
      - data/masks.zip
      - metrics/mask_review
  correct:
    desc: Estimate each photo's colour correction.
    cmd: python -m stages.correct
    params: [correct]
    deps:
      - data/code/correct.json
      - data/fit/photos.zip
      - data/fit/cameras.json
      - data/masks.zip
    outs:
      - models/colour
      - data/corrections
      - metrics/colour_review
  crop:
    desc: Cut out the corrected tongues, and pack them into one array.
    cmd: python -m stages.crop
    params: [crop.size, crop.stretch, crop.rim, crop.margin]
    deps:
      - data/code/crop.json
      - data/fit/photos.zip
      - data/masks.zip
      - data/corrections
    outs:
      - data/crops
  measure:
    desc: Measure each tongue's colour, coating, shape and texture.
    cmd: python -m stages.measure
    params: [sources]
    deps:
      - data/code/measure.json
      - data/ingested
      - data/fit/photos.zip
      - data/masks.zip
      - data/corrections
      - models/segmenter
      - models/colour
    outs:
      - metrics/measurements.csv
  graph:
    desc: Count which labels appear together in the training photos.
    cmd: python -m stages.graph
    params: [graph]
    deps:
      - data/code/graph.json
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
    outs:
      - models/graphs
  pretrain:
    desc: Train the masked autoencoder on the crops, or take the network of a bundle.
    cmd: python -m stages.pretrain
    params:
      - pretrain.enabled
      - pretrain.from_bundle
      - pretrain.photos
      - pretrain.weights
      - pretrain.blocks
      - pretrain.size
      - pretrain.patch
      - pretrain.width
      - pretrain.depth
      - pretrain.heads
      - pretrain.decoder_width
      - pretrain.decoder_depth
      - pretrain.decoder_heads
      - pretrain.mask_ratio
      - pretrain.least_area
      - pretrain.normalise_patches
      - pretrain.epochs
      - pretrain.batch_size
      - pretrain.accumulate
      - pretrain.learning_rate
      - pretrain.encoder_rate
      - pretrain.warmup
      - pretrain.weight_decay
      - pretrain.seed
      - distributed.processes
      - distributed.machines
    deps:
      - data/code/pretrain.json
      - data/fit/photos.zip
      - data/imports/pretrain.json
      - data/crops
    outs:
      - models/encoder
      - metrics/reconstructions
      - metrics/curves/pretrain.csv
  features:
    desc: Compute a frozen backbone's features once.
    cmd: python -m stages.features
    params: [backbone]
    deps:
      - data/code/features.json
      - data/crops
      - models/encoder
    outs:
      - data/features
      - models/backbone
  teacher:
    desc: Store a teacher's answers, for distillation.
    cmd: python -m stages.teacher
    params: [strategies.teacher]
    deps:
      - data/code/teacher.json
      - data/fit/photos.zip
      - data/fit/schema.json
      - data/imports/teacher.json
    outs:
      - data/teacher
  train:
    desc: Fine-tune a classifier for each fold and seed.
    cmd: python -m stages.train
    params:
      - loss
      - backbone
      - head
      - objective
      - augment
      - train.seeds
      - train.epochs
      - train.batch_size
      - train.accumulate
      - train.optimiser
      - train.learning_rate
      - train.backbone_rate
      - train.layer_decay
      - train.warmup
      - train.restarts
      - train.ema
      - train.weight_decay
      - train.drop_path
      - train.frozen_stages
      - train.lora_rank
      - train.lora_alpha
      - strategies
      - distributed.processes
      - distributed.machines
    deps:
      - data/code/train.json
      - data/fit/labels.npz
      - data/fit/clusters.npy
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - data/teacher
      - models/graphs
      - models/encoder
    outs:
      - models/classifiers
      - metrics/curves/train.csv
  specialists:
    desc: Train further models for the groups of labels that the classifier does worst on.
    cmd: python -m stages.specialists
    params:
      - loss
      - backbone
      - head
      - objective
      - augment
      - train.seeds
      - train.epochs
      - train.batch_size
      - train.accumulate
      - train.optimiser
      - train.learning_rate
      - train.backbone_rate
      - train.layer_decay
      - train.warmup
      - train.restarts
      - train.ema
      - train.weight_decay
      - train.drop_path
      - train.frozen_stages
      - train.lora_rank
      - train.lora_alpha
      - strategies
      - specialists.count
      - specialists.by
      - specialists.below_f1
      - specialists.raw_f1
      - specialists.retrain
      - specialists.backbone
      - specialists.size
      - specialists.rim
      - specialists.blocks
      - specialists.frozen_stages
      - specialists.backbone_rate
      - specialists.epochs
      - specialists.learning_rate
      - specialists.strong_augment
    deps:
      - data/code/specialists.json
      - data/fit/labels.npz
      - data/fit/clusters.npy
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - data/teacher
      - models/graphs
      - models/encoder
      - models/classifiers
    outs:
      - models/trained/specialists
      - metrics/curves/specialists.csv
  decide:
    desc: Keep the specialists and colour votes that help, and fit calibration and thresholds.
    cmd: python -m stages.decide
    params:
      - train.seeds
      - train.epochs
      - train.batch_size
      - train.accumulate
      - train.optimiser
      - train.learning_rate
      - train.backbone_rate
      - train.layer_decay
      - train.warmup
      - train.restarts
      - train.ema
      - train.weight_decay
      - train.drop_path
      - train.frozen_stages
      - train.lora_rank
      - train.lora_alpha
      - specialists.count
      - specialists.by
      - specialists.below_f1
      - specialists.raw_f1
      - specialists.retrain
      - specialists.backbone
      - specialists.size
      - specialists.rim
      - specialists.blocks
      - specialists.frozen_stages
      - specialists.backbone_rate
      - specialists.epochs
      - specialists.learning_rate
      - specialists.strong_augment
      - specialists.colour
      - specialists.force
      - tta
      - decide
    deps:
      - data/code/decide.json
      - data/fit/labels.npz
      - data/fit/clusters.npy
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - data/teacher
      - models/graphs
      - models/classifiers
      - models/trained/specialists
    outs:
      - models/specialists
      - data/validation
  validate:
    desc: Score each run on its validation photos.
    cmd: python -m stages.validate
    deps:
      - data/code/validate.json
      - data/fit/photos.zip
      - data/fit/labels.npz
      - data/fit/records.csv
      - data/fit/schema.json
      - data/crops
      - data/validation
    metrics:
      - metrics/validation.json: {cache: false}
  familiarity:
    desc: Learn what the training photos look like, and which groups each fault of a photo harms.
    cmd: python -m stages.familiarity
    params: [familiarity]
    deps:
      - data/code/familiarity.json
      - data/fit/photos.zip
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
      - data/masks.zip
      - data/corrections
      - data/crops
      - models/colour
      - models/backbone
      - models/classifiers
      - models/specialists
    outs:
      - models/familiarity
  suspects:
    desc: Rank the labels that are probably wrong.
    cmd: python -m stages.suspects
    params: [backbone]
    deps:
      - data/code/suspects.json
      - data/fit/labels.npz
      - data/fit/records.csv
      - data/fit/schema.json
      - data/crops
      - data/features
      - data/validation
      - models/encoder
    outs:
      - metrics/suspect_labels.csv
  bundle:
    desc: Gather all that prediction needs in models/bundle.
    cmd: python -m stages.bundle
    params: [schema, ingest, bundle]
    deps:
      - data/code/bundle.json
      - ${schema}
      - data/fit/photos.zip
      - data/fit/hashes.npy
      - data/masks.zip
      - data/crops/settings.json
      - models/segmenter
      - models/colour
      - models/backbone
      - models/classifiers
      - models/specialists
      - models/familiarity
    outs:
      - models/bundle
  evaluate:
    desc: Score the bundle on the test photos.
    cmd: python -m stages.evaluate
    params: [robustness]
    deps:
      - data/code/evaluate.json
      - metrics/validation.json
      - data/test
      - data/fit/labels.npz
      - data/fit/records.csv
      - data/fit/ratings.npz
      - data/corrections
      - data/crops
      - data/validation
      - models/bundle
      - models/backbone
      - models/classifiers
      - models/specialists
    outs:
      - data/outcomes
      - metrics/detail
      - metrics/predictions
    metrics:
      - metrics/test.json: {cache: false}
      - metrics/segmentation.json: {cache: false}
  report:
    desc: Write the report, with its figures and tables.
    cmd: python -m stages.report
    params:
      - report
      - demo.photos
      - demo.unlabelled
      - demo.size
      - demo.seed
      - schema
      - ingest
      - sources
      - holdout
      - split
      - automask.detector
      - automask.sam
      - segmenter.from_bundle
      - segmenter.yolo_weights
      - pretrain.from_bundle
      - strategies.teacher
      - automask
      - segmenter.model
      - segmenter.target
      - segmenter.encoder
      - segmenter.pretrained
      - segmenter.channels
      - segmenter.size
      - segmenter.photos
      - segmenter.steps
      - segmenter.batch_size
      - segmenter.learning_rate
      - segmenter.seed
      - masks
      - segmenter.min_certainty
      - correct
      - crop.size
      - crop.stretch
      - crop.rim
      - crop.margin
      - graph
      - pretrain.enabled
      - pretrain.photos
      - pretrain.weights
      - pretrain.blocks
      - pretrain.size
      - pretrain.patch
      - pretrain.width
      - pretrain.depth
      - pretrain.heads
      - pretrain.decoder_width
      - pretrain.decoder_depth
      - pretrain.decoder_heads
      - pretrain.mask_ratio
      - pretrain.least_area
      - pretrain.normalise_patches
      - pretrain.epochs
      - pretrain.batch_size
      - pretrain.accumulate
      - pretrain.learning_rate
      - pretrain.encoder_rate
      - pretrain.warmup
      - pretrain.weight_decay
      - pretrain.seed
      - distributed.processes
      - distributed.machines
      - backbone
      - loss
      - head
      - objective
      - augment
      - train.seeds
      - train.epochs
      - train.batch_size
      - train.accumulate
      - train.optimiser
      - train.learning_rate
      - train.backbone_rate
      - train.layer_decay
      - train.warmup
      - train.restarts
      - train.ema
      - train.weight_decay
      - train.drop_path
      - train.frozen_stages
      - train.lora_rank
      - train.lora_alpha
      - strategies
      - specialists.count
      - specialists.by
      - specialists.below_f1
      - specialists.raw_f1
      - specialists.retrain
      - specialists.backbone
      - specialists.size
      - specialists.rim
      - specialists.blocks
      - specialists.frozen_stages
      - specialists.backbone_rate
      - specialists.epochs
      - specialists.learning_rate
      - specialists.strong_augment
      - specialists.colour
      - specialists.force
      - tta
      - decide
      - familiarity
      - bundle
      - robustness
    deps:
      - data/code/report.json
      - ${schema}
      - data/test
      - data/fit/labels.npz
      - data/fit/records.csv
      - data/corrections
      - data/crops/usable.npy
      - data/folds.json
      - data/outcomes
      - models/graphs
      - models/specialists
      - models/bundle
      - metrics/audit.json
      - metrics/measurements.csv
      - metrics/suspect_labels.csv
      - metrics/test.json
      - metrics/segmentation.json
      - metrics/detail
      - metrics/curves/segmenter.csv
      - metrics/curves/pretrain.csv
      - metrics/curves/train.csv
      - metrics/curves/specialists.csv
      - metrics/reconstructions
      - metrics/automask
      - metrics/mask_review
      - metrics/colour_review
      - mirnet_core/report/templates
    outs:
      - metrics/report.html
      - metrics/figures
      - metrics/tables
      - metrics/photos
plots:
  - metrics/curves/segmenter.csv: {x: epoch, y: loss, title: Segmenter loss}
  - metrics/curves/pretrain.csv: {x: epoch, y: loss, title: Autoencoder loss}
  - metrics/curves/train.csv: {x: epoch, y: [loss, validation], template: scatter, title: Fine-tuning loss and PR-AUC}
  - metrics/curves/specialists.csv: {x: epoch, y: [loss, validation], template: scatter, title: Specialists}
