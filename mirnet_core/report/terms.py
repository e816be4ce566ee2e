"""What the report calls things."""

METRICS = {
    "macro_f1": ("Macro F1", "F1 averaged over labels: a rare sign counts as much as a common one"),
    "weighted_f1": ("Weighted F1", "F1 averaged over labels, weighted by how often each is true"),
    "micro_f1": ("Micro F1", "F1 of all findings taken together"),
    "example_f1": ("Example F1", "F1 of each photo's findings, averaged over photos"),
    "macro_precision": ("Macro precision", "the share of reported signs that are true, averaged over labels"),
    "macro_recall": ("Macro recall", "the share of true signs that are reported, averaged over labels"),
    "macro_pr_auc": ("Macro PR-AUC", "how well photos are ranked, whatever the threshold"),
}
BASELINES = {"colour": "Colour alone", "commonest": "Commonest labels"}
EFFECTS = {"without_specialists": "Without specialists", "without_rules": "Without rules"}
STAGES = {"segmenter": "Segmenter", "pretrain": "Pretraining", "train": "Classifier", "specialists": "Specialists"}
MASK_METRICS = {
    "photos": "Photos",
    "refused": "Refused",
    "dice": "Dice",
    "dice_p5": "Dice, 5th percentile",
    "iou": "IoU",
    "hd95": "HD95",
    "tongue_lost": "Tongue outside the mask",
    "tongue_outside_box": "Tongue outside its box",
}
