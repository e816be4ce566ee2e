"""Settings of fine-tuning, and the registries of losses and strategies."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from mirnet_core.registry import Registry, VariantSettings
from mirnet_core.settings import Settings

LOSSES = Registry(
    "loss",
    {
        "asl": "mirnet_core.training.losses:AsymmetricLoss",
        "bce": "mirnet_core.training.losses:WeightedBCE",
        "focal": "mirnet_core.training.losses:FocalLoss",
        "plain-bce": "mirnet_core.training.losses:PlainBCE",
    },
)
# Those that are switched on run in this order.
STRATEGIES = Registry(
    "strategy",
    {
        "distillation": "mirnet_core.training.strategies.distillation:Distillation",
        "supcon": "mirnet_core.training.strategies.supcon:SupCon",
        "pseudo-labels": "mirnet_core.training.strategies.pseudo_labels:PseudoLabels",
        "curriculum": "mirnet_core.training.strategies.curriculum:Curriculum",
    },
)

ASL_KEYS = ("asl_rare_below", "asl_common_negative", "asl_weighted", "asl_margin")
RANDAUGMENT_KEYS = ("magnitude", "magnitude_scale", "chance", "geometric_only")
MIXING_KEYS = ("cutmix", "mix_alpha", "mix_keeps")

LossName = Annotated[str, AfterValidator(LOSSES.check)]


class TrainSettings(Settings):
    """Fine-tuning. Each fold is trained once per seed."""

    section = "train"
    untracked = ("checkpoint_every",)

    seeds: tuple[Annotated[int, Field(ge=0)], ...] = Field((0,), min_length=1, description="for example [0, 1, 2]")
    epochs: int = Field(30, ge=1, description="the epoch with the best validation PR-AUC is kept")
    batch_size: int = Field(32, ge=2, description="crops per step")
    accumulate: int = Field(1, ge=1, description="pass a batch through in this many parts, to save memory")
    optimiser: Literal["adamw", "sgd"] = Field("adamw", description="adamw, or sgd with a momentum of 0.9")
    learning_rate: float = Field(0.002, gt=0, description="the peak rate, for the head")
    backbone_rate: float = Field(1.0, gt=0, le=1, description="the backbone's top layer learns at this share of it")
    layer_decay: float = Field(0.75, gt=0, le=1, description="each lower layer's rate is this share of the next")
    warmup: float = Field(0.1, ge=0, lt=1, description="share of the steps in which the rate rises")
    restarts: int = Field(0, ge=0, description="times that the cosine decay starts again")
    ema: float = Field(0.0, ge=0, lt=1, description="decay of a moving average of the weights; 0 keeps none")
    weight_decay: float = Field(0.05, ge=0, description="the optimiser's weight decay")
    drop_path: float = Field(0.0, ge=0, lt=1, description="stochastic depth in the backbone")
    frozen_stages: int = Field(0, ge=0, description="keep the stem and this many stages (or blocks) as they are")
    lora_rank: int = Field(0, ge=0, description="above 0, train only low-rank updates of a transformer backbone")
    lora_alpha: int = Field(32, gt=0, description="the updates are scaled by lora_alpha / lora_rank")
    checkpoint_every: int = Field(1, ge=1, description="epochs between checkpoints; raise it where epochs take seconds")

    @model_validator(mode="after")
    def _seeds_differ(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds lists a seed twice.")
        return self


class ObjectiveSettings(VariantSettings):
    """The terms added to the loss, and the loss's own constants."""

    section = "objective"
    variants = LOSSES

    rules: float = Field(0.1, ge=0, description="weight of the penalty for breaking the schema's rules")
    related: float = Field(0.0, ge=0, description="weight of the pull between related labels")
    prior: float = Field(0.05, ge=0, description="weight of the pull of mean predictions towards the prevalences")
    prior_form: Literal["bernoulli", "printed"] = Field(
        "bernoulli", description="the whole divergence, or the one term that the paper prints"
    )
    asl_rare_below: float = Field(
        0.1, ge=0, le=1, description="asl: exponents (0, 4) under this prevalence, else (1, 1)"
    )
    asl_common_negative: float = Field(1.0, ge=0, description="asl: the second exponent of the other labels")
    asl_weighted: bool = Field(True, description="asl: weight each label by the root of mean prevalence over its own")
    asl_margin: float = Field(0.05, ge=0, lt=1, description="asl: negatives scored below this cost nothing")
    focal_gamma: float = Field(2.0, ge=0, description="focal: the exponent")
    smoothing: float = Field(0.0, ge=0, lt=1, description="label smoothing")
    ldam: float = Field(0.0, ge=0, le=1, description="softmax: the rarest class's margin, in cosine units")
    class_weights: float = Field(
        0.0, ge=0, le=1, description="softmax: weight a class by its count to minus this power"
    )
    reweight_after: float = Field(
        0.0, ge=0, lt=1, description="softmax: share of the epochs before those weights apply"
    )


class AugmentSettings(Settings):
    """Random changes to training crops. Zero switches one off."""

    section = "augment"

    mirror: bool = Field(True, description="flip left and right")
    least_area: float = Field(1.0, gt=0, le=1, description="random resized crops keep at least this share of the area")
    rotate: float = Field(0.0, ge=0, le=180, description="largest turn, in degrees")
    zoom: float = Field(0.0, ge=0, lt=1, description="largest share by which a crop shrinks")
    hue: float = Field(0.0, ge=0, le=0.5, description="largest shift, as a share of the colour wheel")
    saturation: float = Field(0.0, ge=0, le=1, description="largest relative change")
    value: float = Field(0.0, ge=0, le=1, description="largest relative change of brightness")
    blur: float = Field(0.0, ge=0, le=0.05, description="largest sd, as a share of the side; half the crops get none")
    randaugment: int = Field(0, ge=0, le=8, description="RandAugment operations per crop")
    magnitude: float = Field(5.0, ge=0, le=30, description="RandAugment's strength")
    magnitude_scale: Literal[10, 30] = Field(10, description="the strongest magnitude: 10 in timm, 30 in torchvision")
    chance: float = Field(1.0, gt=0, le=1, description="that each of RandAugment's operations is applied")
    geometric_only: bool = Field(True, description="keep RandAugment away from colours")
    erasing: float = Field(0.0, ge=0, le=1, description="chance of filling a rectangle with noise")
    mix: float = Field(0.0, ge=0, le=1, description="chance that a batch's crops are mixed in pairs")
    cutmix: float = Field(0.7, ge=0, le=1, description="share of the mixing that is CutMix; the rest is MixUp")
    mix_alpha: float = Field(0.2, gt=0, description="a crop's own share is drawn from Beta(alpha, alpha)")
    mix_keeps: float = Field(0.7, ge=0.5, lt=1, description="and is at least this")

    @model_validator(mode="after")
    def _magnitude_is_on_its_scale(self) -> Self:
        if self.magnitude > self.magnitude_scale:
            raise ValueError(f"magnitude ({self.magnitude:g}) is over magnitude_scale ({self.magnitude_scale}).")
        return self

    @property
    def active(self) -> list[str]:
        """The keys that switch an augmentation on."""
        details, off = (*RANDAUGMENT_KEYS, *MIXING_KEYS), {"least_area": 1}
        return [key for key, value in self if value != off.get(key, 0) and key not in details]


class StrategySettings(VariantSettings):
    """Further ways to train. In the ablation study only distillation gained, by .003; try them on your own data."""

    section = "strategies"
    variants = STRATEGIES

    teacher: str | None = Field(None, description="distil from this bundle in data/imported/")
    teacher_weight: float = Field(0.15, gt=0, description="weight of the divergence from the teacher")
    temperature: float = Field(4.0, gt=0, description="softens the teacher's and the student's probabilities")
    pseudo_labels: bool = Field(False, description="train again, with the model's own labels on unlabelled photos")
    pseudo_confidence: float = Field(0.85, gt=0.5, lt=1, description="less certain pseudo-labels stay unknown")
    supcon_epochs: int = Field(0, ge=0, description="contrastive epochs before fine-tuning")
    curriculum_epochs: int = Field(0, ge=0, description="afterwards, epochs for the weak groups' own weights alone")
    curriculum_groups: int = Field(4, ge=1, description="how many groups count as weak there")
