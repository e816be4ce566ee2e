# The 22 labels of TongueAtlas-4K (doi:10.5281/zenodo.17557646), with its authors' rules.
# A label's `zh` is its published column name. The authors declare no group exclusive.
format: 1
name: TongueAtlas
groups:
  body_color:
    name: Tongue colour
    zh: 舌色
    colour: true
    labels:
      pale: {name: Pale, zh: 淡白舌}
      light_red: {name: Light red, zh: 淡红舌}
      red: {name: Red, zh: 鲜红舌}
      dark_red: {name: Dark red, zh: 绛红舌}
      blue_purple: {name: Blue-purple, zh: 青紫舌}
  shape:
    name: Tongue shape
    zh: 舌形
    labels:
      tender: {name: Tender, zh: 嫩舌}
      tough: {name: Tough, zh: 老舌}
      thin: {name: Thin, zh: 瘦舌}
      enlarged: {name: Enlarged, zh: 胖舌}
      spots: {name: Spots, zh: 点刺舌}
      cracks: {name: Cracks, zh: 裂纹舌}
      teeth_marks: {name: Teeth marks, zh: 齿痕舌}
  coating:
    name: Coating
    zh: 苔质
    labels:
      none: {name: None, zh: 无苔}
      peeled: {name: Peeled, zh: 剥落苔}
      thin: {name: Thin, zh: 薄苔}
      thick: {name: Thick, zh: 厚苔}
      moist: {name: Moist, zh: 润苔}
      dry: {name: Dry, zh: 燥苔}
      greasy: {name: Greasy, zh: 腐腻苔}
  coating_color:
    name: Coating colour
    zh: 苔色
    colour: true
    labels:
      white: {name: White, zh: 白苔}
      yellow: {name: Yellow, zh: 黄苔}
      grey_black: {name: Grey-black, zh: 灰黑苔}
rules:
  excludes:
    - [coating.thick, coating.thin]
    - [coating.moist, coating.dry]
    - [shape.enlarged, shape.thin]
    - [shape.tough, shape.tender]
    - [coating.none, coating.peeled]
    - [coating.none, coating.thin]
    - [coating.none, coating.thick]
    - [coating.none, coating.moist]
    - [coating.none, coating.dry]
    - [coating.none, coating.greasy]
    - [coating.none, coating_color.white]
    - [coating.none, coating_color.yellow]
    - [coating.none, coating_color.grey_black]
  related:
    - [body_color.red, coating_color.yellow]
    - [body_color.pale, coating_color.white]
    - [shape.enlarged, shape.tender]
    - [shape.teeth_marks, coating.moist]
    - [coating.thick, coating.greasy]
