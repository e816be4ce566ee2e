title: MIRNet
source: AAAI 2026, arXiv 2511.10013
caveat: The paper gives no settings for its comparators, so these are our renderings, with Faster R-CNN adapted to labels without boxes.
plans: [mirnet, mirnet-comparators, mirnet-controls]
base: {split.folds: 1, train.seeds: [0, 1, 2, 3, 4]}
names: {base: MIRNet, boosting: MIRNet with boosting}
laptop_steps: 3000  # the published head learns slowly, and the paper takes 3,200
both_protocols: true
tables:
  comparison:
    kind: metrics
    title: MIRNet and its comparators
    rows: &models [LGAN-like, YOLO12-cls, Faster R-CNN, IF-RCNet, DenseNet-121, C-GMVAE, MIRNet, MIRNet with boosting]
  protocols: {kind: protocols, title: The paper's protocol and ours, rows: *models}
  ablation: {kind: ablation, title: "MIRNet's ablation, without boosting", rows: [MIRNet, no rules, MLP head, no pretraining]}
  controls:
    kind: ablation
    title: Other heads, which the paper does not try
    rows: [MIRNet, MLP head, label queries with the graph, label queries without the graph, ML-Decoder]
  claims:
    kind: claims
    title: Which of the paper's claims hold here
    pairs:
      The graph helps: [MIRNet, MLP head]
      The rules help: [MIRNet, no rules]
      Pretraining helps: [MIRNet, no pretraining]
      Boosting helps: [MIRNet with boosting, MIRNet]
      The graph helps label queries: [label queries with the graph, label queries without the graph]
      MIRNet beats ML-Decoder: [MIRNet, ML-Decoder]
      Boosted MIRNet beats LGAN-like: [MIRNet with boosting, LGAN-like]
      Boosted MIRNet beats YOLO12-cls: [MIRNet with boosting, YOLO12-cls]
      Boosted MIRNet beats Faster R-CNN: [MIRNet with boosting, Faster R-CNN]
      Boosted MIRNet beats IF-RCNet: [MIRNet with boosting, IF-RCNet]
      Boosted MIRNet beats DenseNet-121: [MIRNet with boosting, DenseNet-121]
      Boosted MIRNet beats C-GMVAE: [MIRNet with boosting, C-GMVAE]
  dimensions: {kind: groups, title: F1 of each dimension, rows: *models}
  labels: {kind: labels, title: F1 of each label, rows: *models}
  missed_detections: {kind: missed, title: Missed detections, rows: *models}

own_schema: tongueatlas
own_data: In square brackets is the paper's figure on all of TongueAtlas-4K, whose 22 labels this study has.
published:
  LGAN-like: {macro_f1: 0.397}
  YOLO12-cls: {macro_f1: 0.290}
  Faster R-CNN: {macro_f1: 0.381}
  IF-RCNet: {macro_f1: 0.246}
  DenseNet-121: {example_f1: 0.648, micro_f1: 0.657, macro_f1: 0.403, macro_precision: 0.487, macro_recall: 0.364, macro_pr_auc: 0.351}
  C-GMVAE: {macro_f1: 0.346}
  MIRNet: {example_f1: 0.680, micro_f1: 0.683, macro_f1: 0.525, macro_precision: 0.508, macro_recall: 0.599, macro_pr_auc: 0.527}
  MIRNet with boosting: {example_f1: 0.675, micro_f1: 0.678, macro_f1: 0.537, macro_precision: 0.499, macro_recall: 0.655, macro_pr_auc: 0.543}
  no rules: {relative_change: -0.044}
  MLP head: {relative_change: -0.032}
  no pretraining: {relative_change: -0.23}
