# The six systems that MIRNet is compared with (arXiv 2511.10013), for a GPU.
recipe: mirnet-published
base: {split.folds: 5, specialists.count: 0, train.seeds: [0]}
variants:
  LGAN-like: {recipe: lgan-like}
  YOLO12-cls: {recipe: yolo12-cls}
  Faster R-CNN: {recipe: faster-rcnn}
  IF-RCNet: {recipe: if-rcnet}
  DenseNet-121: {recipe: densenet121}
  C-GMVAE: {recipe: c-gmvae}
