# The five label groups of TonguExpert (Li, Zuo, Wang et al., Phenomics 5(2):109-122, 2025).
format: 1
name: TonguExpert
groups:
  coating:
    name: Coating
    zh: 苔质
    exclusive: true
    ordered: true
    labels:
      non_greasy: {name: not greasy, zh: 非腻苔}
      greasy: {name: greasy, zh: 腻苔}
      greasy_thick: {name: thick and greasy, zh: 厚腻苔}
  coating_color:
    name: Coating colour
    zh: 苔色
    exclusive: true
    ordered: true
    colour: true
    labels:
      white: {name: white, zh: 白苔}
      light_yellow: {name: light yellow, zh: 淡黄苔}
      yellow: {name: yellow, zh: 黄苔}
  body_color:
    name: Body colour
    zh: 舌色
    exclusive: true
    ordered: true
    colour: true
    labels:
      light: {name: light, zh: 偏淡}
      regular: {name: regular, zh: 正常}
      dark: {name: dark, zh: 偏暗}
  fissure:
    name: Fissures
    zh: 裂纹
    exclusive: true
    ordered: true
    labels:
      none: {name: none, zh: 无}
      light: {name: light, zh: 轻度}
      severe: {name: severe, zh: 重度}
  tooth_marks:
    name: Tooth marks
    zh: 齿痕
    exclusive: true
    ordered: true
    labels:
      none: {name: none, zh: 无}
      light: {name: light, zh: 轻度}
      severe: {name: severe, zh: 重度}
