# The deps that end in .py are kept by `python -m tools.sync`.
stages:
  settings:
    cmd: python -m stages.settings
    deps:
      - params.yaml
      - ${schema}
    outs:
      - data/settings.json
  demo:
    cmd: python -m stages.demo
    params: [demo]
    deps:
      - data/settings.json
      - mirnet_core/labels/schemas/tongueatlas.yaml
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
      outs:
        - data/ingested/${key}
  holdout:
    cmd: python -m stages.holdout
    params: [schema, sources, holdout]
    deps:
      - data/ingested
      - ${schema}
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
    outs:
      - data/folds.json
  segmenter:
    cmd: python -m stages.segmenter
    params: [segmenter]
    deps:
      - data/fit/photos.zip
      - data/manual_masks
      - data/imported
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
    outs:
      - data/masks.zip
      - metrics/mask_review
  correct:
    cmd: python -m stages.correct
    params: [correct]
    deps:
      - data/fit/photos.zip
      - data/masks.zip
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
      - models/colour
    outs:
      - data/crops
