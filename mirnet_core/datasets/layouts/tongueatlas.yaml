# TongueAtlas-4K, as its authors' loader reads it. `mirnet init` fills in where the photos and the workbook lie.
format: 1
photos: images
tables: [labels.xlsx]
columns: {photo: 图片名}
labels:
  body_color.pale: 淡白舌
  body_color.light_red: 淡红舌
  body_color.red: 鲜红舌
  body_color.dark_red: 绛红舌
  body_color.blue_purple: 青紫舌
  shape.tender: 嫩舌
  shape.tough: 老舌
  shape.thin: 瘦舌
  shape.enlarged: 胖舌
  shape.spots: 点刺舌
  shape.cracks: 裂纹舌
  shape.teeth_marks: 齿痕舌
  coating.none: 无苔
  coating.peeled: 剥落苔
  coating.thin: 薄苔
  coating.thick: 厚苔
  coating.moist: 润苔
  coating.dry: 燥苔
  coating.greasy: 腐腻苔
  coating_color.white: 白苔
  coating_color.yellow: 黄苔
  coating_color.grey_black: 灰黑苔
