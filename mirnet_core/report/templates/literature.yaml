# What the methods call a network, by a pattern of its id, and the paper that they cite for it. The first match counts.
networks:
  'efficientnet_b(\d)': ["EfficientNet-B{}", efficientnet]
  'mobilenetv3_([a-z]+)': ["MobileNetV3-{}", mobilenet]
  'resnet(\d+)': ["ResNet-{}", resnet]
  'test_resnet': [a ResNet of four narrow blocks, resnet]
  'densenet(\d+)': ["DenseNet-{}", densenet]
  'convnext_([a-z]+)': ["ConvNeXt-{}", convnext]
  'swin_([a-z]+)': ["Swin-{}", swin]
  'vit_([a-z]+)_patch(\d+).*dinov2': ["DINOv2 ViT-{}/{}", dinov2]
  'vit_([a-z]+)_patch(\d+)': ["ViT-{}/{}", vit]
  'owlvit-([a-z]+)-patch(\d+)': ["OWL-ViT-{}/{}", owlvit]
  'sam(2[.\d]*)-hiera-([a-z]+)': ["SAM {} (Hiera-{})", sam2]
weights:
  '^random$': random weights
  'dinov2|mae': its published self-supervised weights
  'in2[12]k_ft_in1k': weights trained on ImageNet-21k and then ImageNet-1k
  'in2[12]k': ImageNet-21k weights
  'in1k': ImageNet-1k weights
# The paper that defines a built-in schema's labels, by the schema's name.
labels: {TonguExpert: tonguexpert, TongueAtlas: mirnet}
references:
  mirnet: "Kong S, Wang Z, Cui N, et al. MIRNet: integrating constrained graph-based reasoning with pre-training for diagnostic medical imaging. AAAI 2026. arXiv:2511.10013."
  tonguexpert: "Li T, Zuo L, Wang P, et al. TonguExpert: a deep learning-based algorithm platform for fine-grained extraction and classification of tongue phenotypes. Phenomics. 2025;5(2):109-122."
  yolo: "Jocher G, Qiu J. Ultralytics YOLO11 [software]. 2024."
  brier: "Brier GW. Verification of forecasts expressed in terms of probability. Mon Weather Rev. 1950;78(1):1-3."
  mahalanobis: "Lee K, Lee K, Lee H, Shin J. A simple unified framework for detecting out-of-distribution samples and adversarial attacks. NeurIPS 2018. arXiv:1807.03888."
  fleiss: "Fleiss JL. Measuring nominal scale agreement among many raters. Psychol Bull. 1971;76(5):378-382."
  efficientnet: "Tan M, Le QV. EfficientNet: rethinking model scaling for convolutional neural networks. ICML 2019. arXiv:1905.11946."
  mobilenet: "Howard A, Sandler M, Chu G, et al. Searching for MobileNetV3. ICCV 2019. arXiv:1905.02244."
  resnet: "He K, Zhang X, Ren S, Sun J. Deep residual learning for image recognition. CVPR 2016. arXiv:1512.03385."
  densenet: "Huang G, Liu Z, van der Maaten L, Weinberger KQ. Densely connected convolutional networks. CVPR 2017. arXiv:1608.06993."
  convnext: "Liu Z, Mao H, Wu CY, et al. A ConvNet for the 2020s. CVPR 2022. arXiv:2201.03545."
  swin: "Liu Z, Lin Y, Cao Y, et al. Swin Transformer: hierarchical vision transformer using shifted windows. ICCV 2021. arXiv:2103.14030."
  vit: "Dosovitskiy A, Beyer L, Kolesnikov A, et al. An image is worth 16x16 words: transformers for image recognition at scale. ICLR 2021. arXiv:2010.11929."
  dinov2: "Oquab M, Darcet T, Moutakanni T, et al. DINOv2: learning robust visual features without supervision. 2023. arXiv:2304.07193."
  korn: "Korn EL, Graubard BI. Confidence intervals for proportions with small expected number of positive counts estimated from survey data. Surv Methodol. 1998;24(2):193-201."
  deeplab: "Chen LC, Zhu Y, Papandreou G, Schroff F, Adam H. Encoder-decoder with atrous separable convolution for semantic image segmentation. ECCV 2018. arXiv:1802.02611."
  owlvit: "Minderer M, Gritsenko A, Stone A, et al. Simple open-vocabulary object detection with vision transformers. ECCV 2022. arXiv:2205.06230."
  sam2: "Ravi N, Gabeur V, Hu YT, et al. SAM 2: segment anything in images and videos. 2024. arXiv:2408.00714."
  mae: "He K, Chen X, Xie S, Li Y, Dollár P, Girshick R. Masked autoencoders are scalable vision learners. CVPR 2022. arXiv:2111.06377."
  lora: "Hu EJ, Shen Y, Wallis P, et al. LoRA: low-rank adaptation of large language models. ICLR 2022. arXiv:2106.09685."
  gatv2: "Brody S, Alon U, Yahav E. How attentive are graph attention networks? ICLR 2022. arXiv:2105.14491."
  asl: "Ridnik T, Ben-Baruch E, Zamir N, et al. Asymmetric loss for multi-label classification. ICCV 2021. arXiv:2009.14119."
  focal: "Lin TY, Goyal P, Girshick R, He K, Dollár P. Focal loss for dense object detection. ICCV 2017. arXiv:1708.02002."
  adamw: "Loshchilov I, Hutter F. Decoupled weight decay regularization. ICLR 2019. arXiv:1711.05101."
  platt: "Platt J. Probabilistic outputs for support vector machines and comparisons to regularized likelihood methods. In: Advances in Large Margin Classifiers. MIT Press; 1999:61-74."
  kappa: "Cohen J. A coefficient of agreement for nominal scales. Educ Psychol Meas. 1960;20(1):37-46."
  weighted: "Cohen J. Weighted kappa: nominal scale agreement with provision for scaled disagreement or partial credit. Psychol Bull. 1968;70(4):213-220."
  bootstrap: "Efron B, Tibshirani RJ. An Introduction to the Bootstrap. Chapman & Hall; 1993."
  exact: "Clopper CJ, Pearson ES. The use of confidence or fiducial limits illustrated in the case of the binomial. Biometrika. 1934;26(4):404-413."
