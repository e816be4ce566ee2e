# TongueDx, as public copies of its tables show it. `mirnet init` fills in where the photos and tables lie.
format: 1
photos: origin
tables:
  - {file: list/val_fold1.csv, fold: 1}
  - {file: list/val_fold2.csv, fold: 2}
  - {file: list/val_fold3.csv, fold: 3}
  - {file: list/val_fold4.csv, fold: 4}
  - {file: list/val_fold5.csv, fold: 5}
  - {file: list/test.csv, split: test}
columns: {photo: image_path, subject: id, sex: Gender, age: Age}
labels:
  body_color.pale: TonguePale
  body_color.tip_side_red: TipSideRed
  shape.spots: Spot
  shape.ecchymosis: Ecchymosis
  shape.cracks: Crack
  shape.teeth_marks: Toothmark
  coating.thick: FurThick
  coating_color.yellow: FurYellow
  organ.heart: Heart
  organ.lung: Lung
  organ.spleen: Spleen
  organ.liver: Liver
  organ.kidney: Kidney
