# The deps that end in .py are kept by `python -m tools.sync`.
stages:
  settings:
    cmd: python -m stages.settings
    deps:
      - params.yaml
      - ${schema}
      - mirnet_core/__init__.py
      - mirnet_core/cli/idle_settings.py
      - mirnet_core/cli/params.py
      - mirnet_core/datasets/demo/settings.py
      - mirnet_core/datasets/settings.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/decide_settings.py
      - mirnet_core/files.py
      - mirnet_core/imaging/correct_settings.py
      - mirnet_core/imaging/crop_settings.py
      - mirnet_core/inference/bundle.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/architecture.py
      - mirnet_core/progress.py
      - mirnet_core/report/settings.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/settings.py
      - mirnet_core/training/pretrain_settings.py
      - mirnet_core/training/settings.py
      - mirnet_core/training/specialist_settings.py
      - stages/paths.py
      - stages/running.py
      - stages/settings.py
    outs:
      - data/settings.json
  demo:
    cmd: python -m stages.demo
    params: [demo]
    deps:
      - data/settings.json
      - mirnet_core/labels/schemas/tongueatlas.yaml
      - mirnet_core/__init__.py
      - mirnet_core/datasets/demo/canvas.py
      - mirnet_core/datasets/demo/drawing.py
      - mirnet_core/datasets/demo/face.py
      - mirnet_core/datasets/demo/settings.py
      - mirnet_core/datasets/demo/subjects.py
      - mirnet_core/datasets/demo/tongue.py
      - mirnet_core/datasets/demo/writing.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/demo.py
      - stages/paths.py
      - stages/running.py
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
        - mirnet_core/datasets/catalogue.py
        - mirnet_core/datasets/cells.py
        - mirnet_core/datasets/duplicates.py
        - mirnet_core/datasets/label_reader.py
        - mirnet_core/datasets/layout.py
        - mirnet_core/datasets/listing.py
        - mirnet_core/datasets/mask_files.py
        - mirnet_core/datasets/names.py
        - mirnet_core/datasets/pack.py
        - mirnet_core/datasets/problems.py
        - mirnet_core/datasets/records.py
        - mirnet_core/datasets/settings.py
        - mirnet_core/datasets/source.py
        - mirnet_core/datasets/tables.py
        - mirnet_core/datasets/workbook.py
        - mirnet_core/datasets/working_copy.py
        - mirnet_core/errors.py
        - mirnet_core/files.py
        - mirnet_core/imaging/arrays.py
        - mirnet_core/imaging/mask_codec.py
        - mirnet_core/imaging/reading.py
        - mirnet_core/imaging/srgb.py
        - mirnet_core/labels/logic.py
        - mirnet_core/labels/rules.py
        - mirnet_core/labels/schema.py
        - mirnet_core/labels/table.py
        - mirnet_core/progress.py
        - mirnet_core/settings.py
        - stages/ingest.py
        - stages/paths.py
        - stages/running.py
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
      - mirnet_core/datasets/clusters.py
      - mirnet_core/datasets/duplicates.py
      - mirnet_core/datasets/holdout.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/datasets/pool.py
      - mirnet_core/datasets/problems.py
      - mirnet_core/datasets/records.py
      - mirnet_core/datasets/settings.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/holdout.py
      - stages/paths.py
      - stages/running.py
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
      - mirnet_core/datasets/folds.py
      - mirnet_core/datasets/records.py
      - mirnet_core/datasets/settings.py
      - mirnet_core/datasets/splitting.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/labels/table.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/paths.py
      - stages/running.py
      - stages/split.py
    outs:
      - data/folds.json
  segmenter:
    cmd: python -m stages.segmenter
    params: [segmenter]
    deps:
      - data/fit/photos.zip
      - data/manual_masks
      - data/imported
      - mirnet_core/__init__.py
      - mirnet_core/datasets/mask_files.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/box.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/networks/batches.py
      - mirnet_core/networks/hardware.py
      - mirnet_core/networks/pixels.py
      - mirnet_core/networks/pretrained.py
      - mirnet_core/progress.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/card.py
      - mirnet_core/segmentation/cut_out.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/examples.py
      - mirnet_core/segmentation/interface.py
      - mirnet_core/segmentation/manual.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/painting.py
      - mirnet_core/segmentation/scenes.py
      - mirnet_core/segmentation/search.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/training.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/loop.py
      - stages/paths.py
      - stages/running.py
      - stages/segmenter.py
    outs:
      - models/segmenter
      - metrics/curves/segmenter.csv
  masks:
    cmd: python -m stages.masks
    params: [masks]
    deps:
      - data/fit/photos.zip
      - data/manual_masks
      - models/segmenter
      - mirnet_core/__init__.py
      - mirnet_core/datasets/mask_files.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/segmentation.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/box.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/networks/hardware.py
      - mirnet_core/networks/pixels.py
      - mirnet_core/networks/pretrained.py
      - mirnet_core/progress.py
      - mirnet_core/report/sheets.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/card.py
      - mirnet_core/segmentation/choosing.py
      - mirnet_core/segmentation/cut_out.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/interface.py
      - mirnet_core/segmentation/manual.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/review.py
      - mirnet_core/segmentation/search.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - stages/masks.py
      - stages/paths.py
      - stages/running.py
    outs:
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
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/box.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/correct_settings.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/correction_table.py
      - mirnet_core/imaging/light.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/imaging/surroundings.py
      - mirnet_core/imaging/threads.py
      - mirnet_core/imaging/variation.py
      - mirnet_core/imaging/veil.py
      - mirnet_core/progress.py
      - mirnet_core/report/colour_review.py
      - mirnet_core/report/sheets.py
      - mirnet_core/settings.py
      - stages/correct.py
      - stages/paths.py
      - stages/running.py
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
      - mirnet_core/imaging/box.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/imaging/correct_settings.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/correction_table.py
      - mirnet_core/imaging/crop.py
      - mirnet_core/imaging/crop_settings.py
      - mirnet_core/imaging/light.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/imaging/surroundings.py
      - mirnet_core/imaging/threads.py
      - mirnet_core/imaging/variation.py
      - mirnet_core/imaging/veil.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/crop.py
      - stages/paths.py
      - stages/running.py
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
      - stages/graph.py
      - stages/paths.py
      - stages/running.py
    outs:
      - models/graphs
  pretrain:
    cmd: python -m stages.pretrain
    params: [pretrain]
    deps:
      - data/fit/photos.zip
      - data/crops
      - mirnet_core/__init__.py
      - mirnet_core/datasets/pack.py
      - mirnet_core/errors.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/networks/architecture.py
      - mirnet_core/networks/batches.py
      - mirnet_core/networks/hardware.py
      - mirnet_core/networks/hub_checkpoints.py
      - mirnet_core/networks/mae.py
      - mirnet_core/networks/pixels.py
      - mirnet_core/networks/pretrained.py
      - mirnet_core/networks/vit.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/report/sheets.py
      - mirnet_core/settings.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/geometry.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/pretrain_settings.py
      - mirnet_core/training/pretraining.py
      - stages/paths.py
      - stages/pretrain.py
      - stages/running.py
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
      - mirnet_core/networks/architecture.py
      - mirnet_core/networks/backbone.py
      - mirnet_core/networks/batches.py
      - mirnet_core/networks/features.py
      - mirnet_core/networks/hardware.py
      - mirnet_core/networks/hub_checkpoints.py
      - mirnet_core/networks/pixels.py
      - mirnet_core/networks/pretrained.py
      - mirnet_core/networks/running.py
      - mirnet_core/networks/vit.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - stages/features.py
      - stages/paths.py
      - stages/running.py
    outs:
      - data/features
      - models/backbone
  train:
    cmd: python -m stages.train
    params: [loss, backbone, head, objective, augment, train]
    deps:
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - models/graphs
      - models/encoder
      - mirnet_core/__init__.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/datasets/runs.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/outcome.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/architecture.py
      - mirnet_core/networks/backbone.py
      - mirnet_core/networks/batches.py
      - mirnet_core/networks/classifier.py
      - mirnet_core/networks/graph_attention.py
      - mirnet_core/networks/graph_head.py
      - mirnet_core/networks/hardware.py
      - mirnet_core/networks/head.py
      - mirnet_core/networks/hub_checkpoints.py
      - mirnet_core/networks/pair_scores.py
      - mirnet_core/networks/pixels.py
      - mirnet_core/networks/pretrained.py
      - mirnet_core/networks/provenance.py
      - mirnet_core/networks/running.py
      - mirnet_core/networks/vit.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - mirnet_core/training/augmentation.py
      - mirnet_core/training/criterion.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/finetuning.py
      - mirnet_core/training/geometry.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/losses.py
      - mirnet_core/training/randaugment.py
      - mirnet_core/training/settings.py
      - stages/fitting.py
      - stages/paths.py
      - stages/running.py
      - stages/train.py
    outs:
      - models/classifiers
      - metrics/curves/train.csv
  specialists:
    cmd: python -m stages.specialists
    params: [loss, backbone, head, objective, augment, train, specialists, decide]
    deps:
      - data/fit/labels.npz
      - data/fit/schema.json
      - data/folds.json
      - data/crops
      - data/features
      - models/graphs
      - models/encoder
      - models/classifiers
      - mirnet_core/__init__.py
      - mirnet_core/datasets/folds.py
      - mirnet_core/datasets/runs.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/calibration.py
      - mirnet_core/evaluation/decide_settings.py
      - mirnet_core/evaluation/decider.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/outcome.py
      - mirnet_core/evaluation/thresholds.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/labels/decoder.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/architecture.py
      - mirnet_core/networks/backbone.py
      - mirnet_core/networks/batches.py
      - mirnet_core/networks/classifier.py
      - mirnet_core/networks/features.py
      - mirnet_core/networks/graph_attention.py
      - mirnet_core/networks/graph_head.py
      - mirnet_core/networks/hardware.py
      - mirnet_core/networks/head.py
      - mirnet_core/networks/hub_checkpoints.py
      - mirnet_core/networks/pair_scores.py
      - mirnet_core/networks/pixels.py
      - mirnet_core/networks/pretrained.py
      - mirnet_core/networks/run_model.py
      - mirnet_core/networks/running.py
      - mirnet_core/networks/vit.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/settings.py
      - mirnet_core/training/augmentation.py
      - mirnet_core/training/criterion.py
      - mirnet_core/training/curves.py
      - mirnet_core/training/finetuning.py
      - mirnet_core/training/geometry.py
      - mirnet_core/training/loop.py
      - mirnet_core/training/losses.py
      - mirnet_core/training/randaugment.py
      - mirnet_core/training/settings.py
      - mirnet_core/training/specialist_settings.py
      - mirnet_core/training/specialists.py
      - mirnet_core/training/weakness.py
      - stages/fitting.py
      - stages/paths.py
      - stages/running.py
      - stages/specialists.py
    outs:
      - models/specialists
      - data/validation
      - metrics/curves/specialists.csv
  bundle:
    cmd: python -m stages.bundle
    params: [schema, ingest, bundle]
    deps:
      - ${schema}
      - data/fit/photos.zip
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
      - mirnet_core/imaging/crop_settings.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/inference/bundle.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/schema.py
      - mirnet_core/settings.py
      - stages/bundle.py
      - stages/paths.py
      - stages/running.py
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
      - mirnet_core/datasets/pack.py
      - mirnet_core/datasets/records.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/baselines.py
      - mirnet_core/evaluation/bootstrap.py
      - mirnet_core/evaluation/calibration.py
      - mirnet_core/evaluation/cohort.py
      - mirnet_core/evaluation/decide_settings.py
      - mirnet_core/evaluation/decider.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/outcome.py
      - mirnet_core/evaluation/reliability.py
      - mirnet_core/evaluation/scorecard.py
      - mirnet_core/evaluation/scoresheet.py
      - mirnet_core/evaluation/segmentation.py
      - mirnet_core/evaluation/thresholds.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/imaging/box.py
      - mirnet_core/imaging/colour_reference.py
      - mirnet_core/imaging/colour_statistics.py
      - mirnet_core/imaging/correct_settings.py
      - mirnet_core/imaging/correction.py
      - mirnet_core/imaging/crop.py
      - mirnet_core/imaging/crop_settings.py
      - mirnet_core/imaging/light.py
      - mirnet_core/imaging/mask_codec.py
      - mirnet_core/imaging/prepare.py
      - mirnet_core/imaging/reading.py
      - mirnet_core/imaging/srgb.py
      - mirnet_core/imaging/surroundings.py
      - mirnet_core/imaging/variation.py
      - mirnet_core/imaging/veil.py
      - mirnet_core/inference/bundle.py
      - mirnet_core/inference/models.py
      - mirnet_core/inference/pack_preparation.py
      - mirnet_core/inference/preparation.py
      - mirnet_core/labels/decoder.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/networks/architecture.py
      - mirnet_core/networks/backbone.py
      - mirnet_core/networks/batches.py
      - mirnet_core/networks/classifier.py
      - mirnet_core/networks/features.py
      - mirnet_core/networks/graph_attention.py
      - mirnet_core/networks/graph_head.py
      - mirnet_core/networks/hardware.py
      - mirnet_core/networks/head.py
      - mirnet_core/networks/hub_checkpoints.py
      - mirnet_core/networks/pair_scores.py
      - mirnet_core/networks/pixels.py
      - mirnet_core/networks/pretrained.py
      - mirnet_core/networks/run_model.py
      - mirnet_core/networks/running.py
      - mirnet_core/networks/vit.py
      - mirnet_core/networks/weights.py
      - mirnet_core/progress.py
      - mirnet_core/report/mask_sheets.py
      - mirnet_core/report/sheets.py
      - mirnet_core/segmentation/building.py
      - mirnet_core/segmentation/card.py
      - mirnet_core/segmentation/cut_out.py
      - mirnet_core/segmentation/deeplab.py
      - mirnet_core/segmentation/interface.py
      - mirnet_core/segmentation/network.py
      - mirnet_core/segmentation/search.py
      - mirnet_core/segmentation/segmenter.py
      - mirnet_core/segmentation/settings.py
      - mirnet_core/segmentation/windows.py
      - mirnet_core/segmentation/yolo.py
      - mirnet_core/settings.py
      - stages/evaluate.py
      - stages/paths.py
      - stages/running.py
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
      - mirnet_core/datasets/folds.py
      - mirnet_core/datasets/records.py
      - mirnet_core/errors.py
      - mirnet_core/evaluation/cohort.py
      - mirnet_core/evaluation/metrics.py
      - mirnet_core/evaluation/outcome.py
      - mirnet_core/evaluation/reliability.py
      - mirnet_core/files.py
      - mirnet_core/imaging/arrays.py
      - mirnet_core/labels/graph.py
      - mirnet_core/labels/logic.py
      - mirnet_core/labels/rules.py
      - mirnet_core/labels/schema.py
      - mirnet_core/labels/table.py
      - mirnet_core/report/drawing.py
      - mirnet_core/report/figures.py
      - mirnet_core/report/group_figures.py
      - mirnet_core/report/mistakes.py
      - mirnet_core/report/page.py
      - mirnet_core/report/score_figures.py
      - mirnet_core/report/settings.py
      - mirnet_core/report/study.py
      - mirnet_core/report/terms.py
      - mirnet_core/report/training_figures.py
      - mirnet_core/settings.py
      - stages/paths.py
      - stages/report.py
      - stages/running.py
    outs:
      - metrics/report.html
      - metrics/figures
plots:
  - metrics/curves/segmenter.csv: {x: epoch, y: loss, title: Segmenter loss}
  - metrics/curves/pretrain.csv: {x: epoch, y: loss, title: Autoencoder loss}
  - metrics/curves/train.csv: {x: epoch, y: [loss, validation], template: scatter, title: Fine-tuning loss and PR-AUC}
  - metrics/curves/specialists.csv: {x: epoch, y: [loss, validation], template: scatter, title: Specialists}
