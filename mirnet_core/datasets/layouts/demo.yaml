# The generated demo set: drawn tongues with the 22 labels of TongueAtlas.
format: 1
synthetic: true
photos: photos
masks: masks
tables: [labels.csv]
columns: {photo: photo, subject: subject, sex: sex, age: age}
labels:
  body_color.pale: body_color.pale
  body_color.light_red: body_color.light_red
  body_color.red: body_color.red
  body_color.dark_red: body_color.dark_red
  body_color.blue_purple: body_color.blue_purple
  shape.tender: shape.tender
  shape.tough: shape.tough
  shape.thin: shape.thin
  shape.enlarged: shape.enlarged
  shape.spots: shape.spots
  shape.cracks: shape.cracks
  shape.teeth_marks: shape.teeth_marks
  coating.none: coating.none
  coating.peeled: coating.peeled
  coating.thin: coating.thin
  coating.thick: coating.thick
  coating.moist: coating.moist
  coating.dry: coating.dry
  coating.greasy: coating.greasy
  coating_color.white: coating_color.white
  coating_color.yellow: coating_color.yellow
  coating_color.grey_black: coating_color.grey_black
