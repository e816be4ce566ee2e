# TonguExpert v1.0 as published, with the labels that its authors' model predicted for every photo.
format: 1
note: These labels were predicted by TonguExpert's authors' model, so scores measure agreement with that model.
photos: TongueImage/Raw
masks: TongueImage/Mask
tables: [Phenotypes/L2_Labels_Predict.txt]
columns: {photo: SID}
labels:
  coating: coating_label
  coating_color: tai_label
  body_color: zhi_label
  # In this table NaN means absent.
  fissure: {column: fissure_label, values: {NaN: none}}
  tooth_marks: {column: tooth_mk_label, values: {NaN: none}}
