# `python -m tools.sync` keeps the deps that end in .py, and the params of the sections that are listed key by key.
stages:
  settings:
    cmd: python -m stages.settings
    deps:
      - params.yaml
      - ${schema}
      - mirnet_core/__init__.py
      - mirnet_core/cli/params.py
      - mirnet_core/datasets/demo/drawing.py
      - mirnet_core/datasets/demo/subjects.py
      - mirnet_core/datasets/demo/writing.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/datasets/settings.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/postprocess.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/crop.py
      - mirnet_core/inference/bundle.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/arguments.py
      - mirnet_core/networks/backbone_settings.py
      - mirnet_core/networks/backbones.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/gatv2.py
      - mirnet_core/networks/head_settings.py
      - mirnet_core/networks/heads.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/mirnet.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/networks/zones.py
      - mirnet_core/progress.py
      - mirnet_core/registry.py
      - mirnet_core/report/settings.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/settings.py
      - mirnet_core/training/augmentation.py
      - mirnet_core/training/config.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/distributed.py
      - mirnet_core/training/distributed_settings.py
      - mirnet_core/training/finetuning.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/losses.py
      - mirnet_core/training/settings.py
      - mirnet_core/training/specialist_settings.py
      - mirnet_core/training/strategies/curriculum.py
      - mirnet_core/training/strategies/distillation.py
      - mirnet_core/training/strategies/pseudo_labels.py
      - mirnet_core/training/strategies/supcon.py
      - stages/__init__.py
      - stages/settings.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/settings.json
  demo:
    cmd: python -m stages.demo
    params: [demo]
    deps:
      - data/settings.json
      - mirnet_core/labels/schemas/tongueatlas.yaml
      - mirnet_core/__init__.py
      - mirnet_core/datasets/demo/drawing.py
      - mirnet_core/datasets/demo/subjects.py
      - mirnet_core/datasets/demo/writing.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/demo.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/demo
  ingest:
    foreach: ${sources}
    do:
      cmd: python -m stages.ingest ${key}
      params: [schema, ingest, 'sources.${key}']
      deps:
        - data/settings.json
        - ${item.path}
        - ${item.layout}
        - ${schema}
        - mirnet_core/__init__.py
        - mirnet_core/datasets/annotations.py
        - mirnet_core/datasets/box_files.py
        - mirnet_core/datasets/catalogue.py
        - mirnet_core/datasets/cells.py
        - mirnet_core/datasets/duplicates.py
        - mirnet_core/datasets/layout.py
        - mirnet_core/datasets/listing.py
        - mirnet_core/datasets/mask_files.py
        - mirnet_core/datasets/pack.py
        - mirnet_core/datasets/settings.py
        - mirnet_core/datasets/source.py
        - mirnet_core/datasets/tables.py
        - mirnet_core/errors.py
        - mirnet_core/files.py
        - mirnet_core/imaging/arrays.py
        - mirnet_core/imaging/colour_profiles.py
        - mirnet_core/imaging/io.py
        - mirnet_core/labels/logic.py
        - mirnet_core/labels/rules.py
        - mirnet_core/labels/schema.py
        - mirnet_core/labels/table.py
        - mirnet_core/progress.py
        - mirnet_core/settings.py
        - stages/__init__.py
        - stages/ingest.py
        - stages/support/definition.py
        - stages/support/paths.py
        - stages/support/resuming.py
        - stages/support/running.py
      outs:
        - data/ingested/${key}
  holdout:
    cmd: python -m stages.holdout
    params: [schema, sources, holdout]
    deps:
      - data/ingested
      - ${schema}
      - mirnet_core/__init__.py
      - mirnet_core/datasets/audit.py
      - mirnet_core/datasets/catalogue.py
      - mirnet_core/datasets/cells.py
      - mirnet_core/datasets/duplicates.py
      - mirnet_core/datasets/holdout.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/datasets/settings.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/io.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/holdout.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/fit/photos.zip
      - data/fit/labels.npz
      - data/fit/records.csv
      - data/fit/schema.json
      - data/test
      - metrics/audit.json
  split:
    cmd: python -m stages.split
    params: [split]
    deps:
      - data/fit/labels.npz
      - data/fit/records.csv
      - mirnet_core/__init__.py
      - mirnet_core/datasets/catalogue.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/datasets/settings.py
      - mirnet_core/datasets/splitting.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/labels/table.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/split.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/folds.json
  imports:
    cmd: python -m stages.imports
    params:
      - automask.detector
      - automask.sam
      - segmenter.from_bundle
      - segmenter.yolo_weights
      - strategies.teacher
    deps:
      - data/settings.json
      - data/imported
      - mirnet_core/__init__.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/imports.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/imports/automask.json
      - data/imports/segmenter.json
      - data/imports/teacher.json
  automask:
    cmd: python -m stages.automask
    params: [automask]
    deps:
      - data/fit/photos.zip
      - data/imports/automask.json
      - mirnet_core/__init__.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/segmentation.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/io.py
      - mirnet_core/imaging/sheets.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/onnx.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/segmentation/automask.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/drafting.py
      - mirnet_core/segmentation/drafts.py
      - mirnet_core/segmentation/foundation.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/automask.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/drafts.zip
      - metrics/automask
  segmenter:
    cmd: python -m stages.segmenter
    params:
      - segmenter.model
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
      - segmenter.second_round
    deps:
      - data/fit/photos.zip
      - data/drafts.zip
      - data/manual_masks
      - data/imports/segmenter.json
      - mirnet_core/__init__.py
      - mirnet_core/datasets/mask_files.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/io.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/onnx.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/drafts.py
      - mirnet_core/segmentation/examples.py
      - mirnet_core/segmentation/manual.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/synthesis.py
      - mirnet_core/segmentation/training.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/distributed.py
      - mirnet_core/training/loop.py
      - stages/__init__.py
      - stages/segmenter.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/trained/segmenter
      - metrics/curves/segmenter.csv
  masks:
    cmd: python -m stages.masks
    params:
      - masks
      - segmenter.model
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
      - segmenter.second_round
      - segmenter.min_certainty
    deps:
      - data/fit/photos.zip
      - data/manual_masks
      - models/trained/segmenter
      - mirnet_core/__init__.py
      - mirnet_core/datasets/mask_files.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/segmentation.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/io.py
      - mirnet_core/imaging/sheets.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/onnx.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/manual.py
      - mirnet_core/segmentation/masks.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/masks.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/segmenter
      - data/masks.zip
      - metrics/mask_review
  correct:
    cmd: python -m stages.correct
    params: [correct]
    deps:
      - data/fit/photos.zip
      - data/masks.zip
      - mirnet_core/__init__.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/colour.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_fitting.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/io.py
      - mirnet_core/imaging/sheets.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/correct.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/colour
      - data/corrections
      - metrics/colour_review
  crop:
    cmd: python -m stages.crop
    params: [crop]
    deps:
      - data/fit/photos.zip
      - data/masks.zip
      - data/corrections
      - mirnet_core/__init__.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/crop.py
      - mirnet_core/imaging/io.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/crop.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/crops
  graph:
    cmd: python -m stages.graph
    params: [graph]
    deps:
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
      - mirnet_core/__init__.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/graph.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/graphs
  pretrain:
    cmd: python -m stages.pretrain
    params:
      - pretrain.enabled
      - pretrain.photos
      - pretrain.weights
      - pretrain.patch
      - pretrain.width
      - pretrain.depth
      - pretrain.heads
      - pretrain.decoder_width
      - pretrain.decoder_depth
      - pretrain.decoder_heads
      - pretrain.mask_ratio
      - pretrain.normalise_patches
      - pretrain.epochs
      - pretrain.batch_size
      - pretrain.accumulate
      - pretrain.learning_rate
      - pretrain.warmup
      - pretrain.weight_decay
      - pretrain.seed
      - distributed.processes
      - distributed.machines
    deps:
      - data/fit/photos.zip
      - data/crops
      - mirnet_core/__init__.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/io.py
      - mirnet_core/imaging/sheets.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/distributed.py
      - mirnet_core/training/distributed_settings.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/pretraining.py
      - stages/__init__.py
      - stages/pretrain.py
      - stages/support/definition.py
      - stages/support/launching.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/encoder
      - metrics/reconstructions
      - metrics/curves/pretrain.csv
  features:
    cmd: python -m stages.features
    params: [backbone]
    deps:
      - data/crops
      - models/encoder
      - mirnet_core/__init__.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/networks/backbone_settings.py
      - mirnet_core/networks/backbones.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/networks/zones.py
      - mirnet_core/progress.py
      - mirnet_core/registry.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/features.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/features
      - models/backbone
  teacher:
    cmd: python -m stages.teacher
    params: [strategies.teacher]
    deps:
      - data/fit/photos.zip
      - data/fit/schema.json
      - data/imports/teacher.json
      - mirnet_core/__init__.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/postprocess.py
      - mirnet_core/evaluation/segmentation.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/crop.py
      - mirnet_core/imaging/io.py
      - mirnet_core/imaging/quality.py
      - mirnet_core/imaging/sheets.py
      - mirnet_core/inference/bundle.py
      - mirnet_core/inference/exported.py
      - mirnet_core/inference/models.py
      - mirnet_core/inference/occlusion.py
      - mirnet_core/inference/predictor.py
      - mirnet_core/inference/preparation.py
      - mirnet_core/inference/teaching.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/arguments.py
      - mirnet_core/networks/backbone_settings.py
      - mirnet_core/networks/backbones.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/ensemble.py
      - mirnet_core/networks/gatv2.py
      - mirnet_core/networks/head_settings.py
      - mirnet_core/networks/heads.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/mirnet.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/onnx.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/tta.py
      - mirnet_core/networks/weights.py
      - mirnet_core/networks/zones.py
      - mirnet_core/progress.py
      - mirnet_core/registry.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
      - stages/teacher.py
    outs:
      - data/teacher
  train:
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
      - train.learning_rate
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
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - data/teacher
      - models/graphs
      - models/encoder
      - mirnet_core/__init__.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/postprocess.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/arguments.py
      - mirnet_core/networks/backbone_settings.py
      - mirnet_core/networks/backbones.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/gatv2.py
      - mirnet_core/networks/head_settings.py
      - mirnet_core/networks/heads.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/mirnet.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/networks/zones.py
      - mirnet_core/progress.py
      - mirnet_core/registry.py
      - mirnet_core/settings.py
      - mirnet_core/training/augmentation.py
      - mirnet_core/training/config.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/distributed.py
      - mirnet_core/training/distributed_settings.py
      - mirnet_core/training/finetuning.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/losses.py
      - mirnet_core/training/settings.py
      - mirnet_core/training/strategies/curriculum.py
      - mirnet_core/training/strategies/distillation.py
      - mirnet_core/training/strategies/pseudo_labels.py
      - mirnet_core/training/strategies/supcon.py
      - stages/__init__.py
      - stages/support/definition.py
      - stages/support/fitting.py
      - stages/support/launching.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
      - stages/train.py
    outs:
      - models/classifiers
      - metrics/curves/train.csv
  specialists:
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
      - train.learning_rate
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
      - specialists.retrain
      - specialists.epochs
      - specialists.learning_rate
      - specialists.strong_augment
    deps:
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - data/teacher
      - models/graphs
      - models/encoder
      - models/classifiers
      - mirnet_core/__init__.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/postprocess.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/arguments.py
      - mirnet_core/networks/backbone_settings.py
      - mirnet_core/networks/backbones.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/gatv2.py
      - mirnet_core/networks/head_settings.py
      - mirnet_core/networks/heads.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/mirnet.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/weights.py
      - mirnet_core/networks/zones.py
      - mirnet_core/progress.py
      - mirnet_core/registry.py
      - mirnet_core/settings.py
      - mirnet_core/training/augmentation.py
      - mirnet_core/training/config.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/distributed.py
      - mirnet_core/training/finetuning.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/losses.py
      - mirnet_core/training/settings.py
      - mirnet_core/training/specialist_settings.py
      - mirnet_core/training/specialists.py
      - mirnet_core/training/strategies/curriculum.py
      - mirnet_core/training/strategies/distillation.py
      - mirnet_core/training/strategies/pseudo_labels.py
      - mirnet_core/training/strategies/supcon.py
      - stages/__init__.py
      - stages/specialists.py
      - stages/support/definition.py
      - stages/support/fitting.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/trained/specialists
      - metrics/curves/specialists.csv
  decide:
    cmd: python -m stages.decide
    params:
      - train.seeds
      - train.epochs
      - train.batch_size
      - train.accumulate
      - train.learning_rate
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
      - specialists.retrain
      - specialists.epochs
      - specialists.learning_rate
      - specialists.strong_augment
      - specialists.colour
      - specialists.force
      - tta
      - decide
    deps:
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - data/teacher
      - models/graphs
      - models/classifiers
      - models/trained/specialists
      - mirnet_core/__init__.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/baselines.py
      - mirnet_core/evaluation/cohort.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/postprocess.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/arguments.py
      - mirnet_core/networks/backbone_settings.py
      - mirnet_core/networks/backbones.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/ensemble.py
      - mirnet_core/networks/gatv2.py
      - mirnet_core/networks/head_settings.py
      - mirnet_core/networks/heads.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/mirnet.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/tta.py
      - mirnet_core/networks/weights.py
      - mirnet_core/networks/zones.py
      - mirnet_core/progress.py
      - mirnet_core/registry.py
      - mirnet_core/settings.py
      - mirnet_core/training/augmentation.py
      - mirnet_core/training/config.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/distributed.py
      - mirnet_core/training/finetuning.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/losses.py
      - mirnet_core/training/selection.py
      - mirnet_core/training/settings.py
      - mirnet_core/training/specialist_settings.py
      - mirnet_core/training/strategies/curriculum.py
      - mirnet_core/training/strategies/distillation.py
      - mirnet_core/training/strategies/pseudo_labels.py
      - mirnet_core/training/strategies/supcon.py
      - stages/__init__.py
      - stages/decide.py
      - stages/support/definition.py
      - stages/support/fitting.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/specialists
      - data/validation
  bundle:
    cmd: python -m stages.bundle
    params: [schema, ingest, bundle]
    deps:
      - ${schema}
      - data/fit/photos.zip
      - data/masks.zip
      - data/crops/settings.json
      - models/segmenter
      - models/colour
      - models/backbone
      - models/classifiers
      - models/specialists
      - mirnet_core/__init__.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/datasets/settings.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/crop.py
      - mirnet_core/imaging/drift.py
      - mirnet_core/imaging/io.py
      - mirnet_core/imaging/quality.py
      - mirnet_core/inference/bundle.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/bundle.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - models/bundle
  evaluate:
    cmd: python -m stages.evaluate
    deps:
      - data/test
      - data/fit/labels.npz
      - data/fit/records.csv
      - data/crops
      - data/validation
      - models/bundle
      - models/backbone
      - models/classifiers
      - models/specialists
      - mirnet_core/__init__.py
      - mirnet_core/datasets/catalogue.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/baselines.py
      - mirnet_core/evaluation/bootstrap.py
      - mirnet_core/evaluation/cohort.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/postprocess.py
      - mirnet_core/evaluation/scorecard.py
      - mirnet_core/evaluation/segmentation.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/colour_profiles.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/crop.py
      - mirnet_core/imaging/io.py
      - mirnet_core/imaging/sheets.py
      - mirnet_core/inference/bundle.py
      - mirnet_core/inference/models.py
      - mirnet_core/inference/preparation.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/arguments.py
      - mirnet_core/networks/backbone_settings.py
      - mirnet_core/networks/backbones.py
      - mirnet_core/networks/devices.py
      - mirnet_core/networks/ensemble.py
      - mirnet_core/networks/gatv2.py
      - mirnet_core/networks/head_settings.py
      - mirnet_core/networks/heads.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/mae_settings.py
      - mirnet_core/networks/mirnet.py
      - mirnet_core/networks/normalisation.py
      - mirnet_core/networks/onnx.py
      - mirnet_core/networks/transforms.py
      - mirnet_core/networks/tta.py
      - mirnet_core/networks/weights.py
      - mirnet_core/networks/zones.py
      - mirnet_core/progress.py
      - mirnet_core/registry.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/evaluate.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - data/outcomes
      - metrics/detail
    metrics:
      - metrics/test.json: {cache: false}
      - metrics/validation.json: {cache: false}
      - metrics/segmentation.json: {cache: false}
  report:
    cmd: python -m stages.report
    params: [schema, report]
    deps:
      - ${schema}
      - data/test
      - data/fit/labels.npz
      - data/folds.json
      - data/outcomes
      - models/graphs
      - models/specialists
      - models/bundle
      - metrics/audit.json
      - metrics/test.json
      - metrics/segmentation.json
      - metrics/detail
      - metrics/curves/segmenter.csv
      - metrics/curves/pretrain.csv
      - metrics/curves/train.csv
      - metrics/curves/specialists.csv
      - metrics/reconstructions
      - metrics/mask_review
      - metrics/colour_review
      - mirnet_core/report/templates
      - mirnet_core/__init__.py
      - mirnet_core/datasets/catalogue.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/bootstrap.py
      - mirnet_core/evaluation/cohort.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/postprocess.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/report/figures.py
      - mirnet_core/report/page.py
      - mirnet_core/report/settings.py
      - mirnet_core/report/study.py
      - mirnet_core/report/style.py
      - mirnet_core/settings.py
      - stages/__init__.py
      - stages/report.py
      - stages/support/definition.py
      - stages/support/paths.py
      - stages/support/resuming.py
      - stages/support/running.py
    outs:
      - metrics/report.html
      - metrics/figures
plots:
  - metrics/curves/segmenter.csv: {x: epoch, y: loss, title: Segmenter loss}
  - metrics/curves/pretrain.csv: {x: epoch, y: loss, title: Autoencoder loss}
  - metrics/curves/train.csv: {x: epoch, y: [loss, validation], template: scatter, title: Fine-tuning loss and PR-AUC}
  - metrics/curves/specialists.csv: {x: epoch, y: [loss, validation], template: scatter, title: Specialists}
