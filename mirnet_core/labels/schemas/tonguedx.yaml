# The 13 yes/no labels of TongueDx (github.com/tonguedx/tonguedx): eight signs and five organs.
format: 1
name: TongueDx
groups:
  body_color:
    name: Body colour
    zh: 舌色
    colour: true
    labels:
      pale: {name: pale, zh: 舌淡}
      tip_side_red: {name: red tip or sides, zh: 边尖红}
  shape:
    name: Shape and marks
    zh: 舌形
    labels:
      spots: {name: spots, zh: 点刺}
      ecchymosis: {name: ecchymosis, zh: 瘀斑}
      cracks: {name: cracks, zh: 裂纹}
      teeth_marks: {name: teeth marks, zh: 齿痕}
  coating:
    name: Coating
    zh: 苔质
    labels:
      thick: {name: thick, zh: 厚苔}
  coating_color:
    name: Coating colour
    zh: 苔色
    colour: true
    labels:
      yellow: {name: yellow, zh: 黄苔}
  organ:
    name: Organ
    zh: 脏腑
    labels:
      heart: {name: heart, zh: 心}
      lung: {name: lung, zh: 肺}
      spleen: {name: spleen, zh: 脾}
      liver: {name: liver, zh: 肝}
      kidney: {name: kidney, zh: 肾}
