# TonguExpert v1.0 with its authors' manual labels, which cover some photos and never say "none".
format: 1
photos: TongueImage/Raw
masks: TongueImage/Mask
tables: [Phenotypes/L1_Labels_Manual.txt]
columns: {photo: SID}
unknown: [NA]
labels:
  coating_color: labels_tai
  body_color: labels_zhi
  fissure: labels_fissure
  tooth_marks: labels_tooth_mk
