"""MIRNet's loss (arXiv 2511.10013), and the ablation study's variants of its first term. In the paper's order:

    L       = L_ASL + 0.1 · L_rules + 0.05 · L_prior
    L_ASL   = −Σ_k γ_k [y_k (1 − p_k)^ζ₊ log p_k + (1 − y_k) p_k^ζ₋ log(1 − p_k)],   γ_k = √(τ / π_k)
    L_rules = Σ p_a p_b (a excludes b) + Σ |p_a − p_b| (together) + Σ p_a (1 − p_b) (a implies b)
    L_prior = Σ_k KL(π_k ‖ q_k)

p is the sigmoid of the logits, y the targets, π each label's prevalence, and q the batch's mean of p.
"""

from collections.abc import Callable
from typing import Any, Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN
from mirnet_core.networks.arguments import Positions, as_array, as_groups, as_positions, refuse_idle
from mirnet_core.networks.heads import COSINE_SCALE
from mirnet_core.training.settings import ASL_KEYS, LOSSES, ObjectiveSettings

PerLabel = Float[Tensor, "batch label"]
Known = Bool[Tensor, "batch label"]
Scalar = Float[Tensor, ""]


class MIRNetLoss(nn.Module):
    """The label loss, plus the rule penalty, plus the prior term: summed over labels, and averaged over the batch.

    It takes logits and targets shaped (batch, label). A target is in 0..1, or NaN (or −1) for unknown, which costs
    nothing.

    Args:
        prevalence: each label's share of yes in the training rows, above 0 and below 1.
        loss: "asl", "bce", "plain-bce" or "focal".
        excludes, together, implies: the rules, as pairs of label positions.
        related_pairs: pairs whose probabilities the option `related` pulls together.
        softmax_groups: the model's own. Their labels get the cross-entropy in place of `loss`.
        options: the keys of the `objective` section of params.yaml, such as `rules=0.1, prior=0.05`.
    """

    prevalence: Tensor

    def __init__(
        self,
        prevalence: Any,
        loss: str = "asl",
        *,
        excludes: Positions = (),
        together: Positions = (),
        implies: Positions = (),
        related_pairs: Positions = (),
        softmax_groups: Positions = (),
        **options: Any,
    ) -> None:
        super().__init__()
        shares = torch.from_numpy(as_array(prevalence, "prevalence")).float()
        if shares.ndim != 1 or not len(shares) or not ((shares > 0) & (shares < 1)).all():
            raise MirnetError(f"prevalence: found {shares.tolist()}. Give each label a share above 0 and below 1.")
        self.register_buffer("prevalence", shares)
        self.settings = ObjectiveSettings.parse(options, "MIRNetLoss")
        self.label_loss: LabelLoss = LOSSES[loss](shares, self.settings)
        groups = as_groups(softmax_groups, len(shares))
        self.softmax = SoftmaxLoss(shares, self.settings, groups)
        refuse_idle("MIRNetLoss", options, _idle_options(loss, groups))
        for kind, pairs in zip(PENALTIES, (excludes, together, implies, related_pairs), strict=True):
            checked = as_positions(pairs, len(shares), kind, size=2)
            self.register_buffer(kind, torch.tensor(checked, dtype=torch.long).view(-1, 2))
        if len(self.get_buffer("related")) and not self.settings.related:
            raise MirnetError("MIRNetLoss: `related_pairs` would have no effect. Give their weight, as in related=0.1.")

    def forward(self, logits: Any, targets: Any) -> Scalar:
        logits, targets, known = self._checked(logits, targets)
        p = logits.sigmoid()
        labels = self._label_term(logits, targets, known)
        rules = self._rule_term(p, known)
        prior = self.settings.prior * prior_divergence(p, known, self.prevalence, self.settings.prior_form)
        return labels + rules + prior

    def _label_term(self, logits: PerLabel, targets: PerLabel, known: Known) -> Scalar:
        """L_ASL or its variant. The labels of softmax groups get the cross-entropy instead."""
        smoothed = targets * (1 - self.settings.smoothing) + self.settings.smoothing / 2
        term = self.label_loss(logits, smoothed, known & ~self.softmax.members.any(1))
        return term + self.softmax(logits, targets, known) if self.softmax.members.numel() else term

    def _rule_term(self, p: PerLabel, known: Known) -> Scalar:
        """L_rules, with its weight, and the pull between related labels, with its own."""
        term = p.new_zeros(())
        for kind, penalty in PENALTIES.items():
            weight = self.settings.related if kind == "related" else self.settings.rules
            pairs = self.get_buffer(kind)
            if weight and len(pairs):
                term = term + weight * rule_penalty(penalty, pairs, p, known)
        return term

    @classmethod
    def for_schema(
        cls, schema: Schema, prevalence: Any, loss: str, settings: ObjectiveSettings, softmax_groups: Positions = ()
    ) -> Self:
        """With a study's rules and settings."""
        return cls(
            prevalence,
            loss,
            excludes=schema.exclusions,
            together=schema.positions(schema.rules.together),
            implies=schema.positions(schema.rules.implies),
            related_pairs=schema.positions(schema.rules.related) if settings.related else (),
            softmax_groups=softmax_groups,
            **{key: value for key, value in settings if key not in _idle_options(loss, softmax_groups)},
        )

    def _checked(self, logits: Any, targets: Any) -> tuple[PerLabel, PerLabel, Known]:
        """The logits in full precision, the targets with 0 where they are unknown, and where they are known."""
        if not (isinstance(logits, Tensor) and isinstance(targets, Tensor)):
            raise MirnetError(f"Expected two tensors, not {type(logits).__name__} and {type(targets).__name__}.")
        if logits.ndim != 2 or logits.shape[1] != len(self.prevalence) or targets.shape != logits.shape:
            raise MirnetError(
                f"Expected logits and targets shaped (batch, {len(self.prevalence)}), "
                f"not {tuple(logits.shape)} and {tuple(targets.shape)}."
            )
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        targets = targets.to(logits.dtype)
        known = ~targets.isnan() & (targets != UNKNOWN)
        targets = torch.where(known, targets, 0)
        in_range, message = ((targets >= 0) & (targets <= 1)).all(), "A target must be in 0..1, or NaN for unknown."
        if targets.is_cpu and not torch.compiler.is_compiling() and not in_range:
            raise MirnetError(message)
        torch._assert_async(in_range, message)  # as torch's own BCE does: a check that does not make a GPU wait
        return logits, targets, known


class LabelLoss(nn.Module):
    """The first term. A variant gives the `cost` of each logit, or overrides `forward` if it needs the whole batch."""

    prevalence: Tensor

    def __init__(self, prevalence: Float[Tensor, " label"], settings: ObjectiveSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("prevalence", prevalence.clone())

    def forward(self, logits: PerLabel, targets: PerLabel, known: Known) -> Scalar:
        return (self.cost(logits, targets) * known).sum(1).mean()

    def cost(self, logits: PerLabel, targets: PerLabel) -> PerLabel:
        """Targets are in 0..1. The costs of unknown labels are dropped afterwards."""
        raise NotImplementedError


class AsymmetricLoss(LabelLoss):
    """L_ASL: the asymmetric loss (Ridnik et al., 2021), with MIRNet's weight γ = √(τ/π) on each label.

    The paper gives no values. τ is the mean prevalence, and (ζ₊, ζ₋) is (0, 4) for rare labels and (1, 1) for the rest.
    The ablation study's form has (1, 4) for every label, and no weight.
    """

    def cost(self, logits: PerLabel, targets: PerLabel) -> PerLabel:
        rare = self.prevalence < self.settings.asl_rare_below
        zeta_yes, zeta_no = torch.where(rare, 0.0, 1.0), torch.where(rare, 4.0, self.settings.asl_common_negative)
        gamma = (self.prevalence.mean() / self.prevalence).sqrt() if self.settings.asl_weighted else 1.0
        shifted = (logits.sigmoid() - self.settings.asl_margin).clamp(0, 1 - 1e-6)  # easy negatives cost nothing
        if_yes = -(zeta_yes * logsigmoid(-logits)).exp() * logsigmoid(logits)
        if_no = -(shifted**zeta_no) * torch.log1p(-shifted)
        return torch.lerp(gamma * if_no, gamma * if_yes, targets)


PENALTIES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "excludes": lambda a, b: a * b,
    "together": lambda a, b: (a - b).abs(),
    "implies": lambda a, b: a * (1 - b),
    "related": lambda a, b: (a - b).square(),  # the soft pull of the authors' code
}


def rule_penalty(penalty: Callable[[Tensor, Tensor], Tensor], pairs: Tensor, p: PerLabel, known: Known) -> Scalar:
    """L_rules for one kind of rule, over the `pairs` of labels that are both known."""
    a, b = pairs.unbind(1)
    return (penalty(p[:, a], p[:, b]) * (known[:, a] & known[:, b])).sum(1).mean()


def prior_divergence(p: PerLabel, known: Known, prior: Float[Tensor, " label"], form: str) -> Scalar:
    """L_prior: the KL divergence from each label's prevalence to its mean prediction."""
    q = ((p * known).sum(0) / known.sum(0).clamp(min=1)).clamp(1e-6, 1 - 1e-6)
    divergence = prior * (prior / q).log()
    if form == "bernoulli":  # with the first term alone, as the paper prints it, predicting 1 everywhere is optimal
        divergence = divergence + (1 - prior) * ((1 - prior) / (1 - q)).log()
    return (divergence * known.any(0)).sum()


class WeightedBCE(LabelLoss):
    """Binary cross-entropy with each yes weighted by N⁻/N⁺, as in the ablation study (arXiv 2607.28148)."""

    def cost(self, logits: PerLabel, targets: PerLabel) -> PerLabel:
        if_yes = -(1 - self.prevalence) / self.prevalence * logsigmoid(logits)
        return torch.lerp(-logsigmoid(-logits), if_yes, targets)


class PlainBCE(LabelLoss):
    """Binary cross-entropy with no weights, on which MIRNet's comparators train."""

    def cost(self, logits: PerLabel, targets: PerLabel) -> PerLabel:
        return torch.lerp(-logsigmoid(-logits), -logsigmoid(logits), targets)


class FocalLoss(LabelLoss):
    """The focal loss (Lin et al., 2017). Powers are taken in log space, where their gradients stay finite."""

    def cost(self, logits: PerLabel, targets: PerLabel) -> PerLabel:
        gamma, log_yes, log_no = self.settings.focal_gamma, logsigmoid(logits), logsigmoid(-logits)
        if_yes, if_no = -(gamma * log_no).exp() * log_yes, -(gamma * log_yes).exp() * log_no
        return torch.lerp(if_no, if_yes, targets)


class SoftmaxLoss(nn.Module):
    """Cross-entropy within each softmax group, with LDAM's margins and deferred re-weighting (Cao et al., 2019).

    It takes each label's log odds against the rest of its group, whose sigmoid is its softmax probability.
    The class weights apply while `reweighting` is true.
    """

    members: Tensor
    margins: Tensor
    class_weights: Tensor

    def __init__(self, prior: Float[Tensor, " label"], settings: ObjectiveSettings, groups: Positions) -> None:
        super().__init__()
        self.smoothing, self.reweighting = settings.smoothing, True
        members = torch.zeros(len(prior), len(groups))
        margins, weights = torch.zeros_like(prior), prior**-settings.class_weights
        for number, columns in enumerate(map(list, groups)):
            members[columns, number] = 1
            margins[columns] = settings.ldam * (prior[columns].min() / prior[columns]) ** 0.25
            weights[columns] *= prior[columns].sum() / (weights * prior)[columns].sum()  # a mean of 1 over photos
        self.register_buffer("members", members)
        self.register_buffer("margins", margins)
        self.register_buffer("class_weights", weights)

    def forward(self, log_odds: PerLabel, targets: PerLabel, known: Known) -> Scalar:
        with torch.autocast(log_odds.device.type, enabled=False):
            members = self.members.to(log_odds.dtype)
            # Taking a margin off the true class's logit takes the same off its log odds.
            surprise = -logsigmoid(log_odds - COSINE_SCALE * self.margins * (targets > 0))
            weighted = targets * self.class_weights if self.reweighting else targets
            evenly = (weighted @ members) * (surprise @ members / members.sum(0))
            smoothed = torch.lerp((surprise * weighted) @ members, evenly, self.smoothing)
            # A source may rule some classes out without naming the true one. What its targets leave of 1 then
            # belongs to the unknown classes together.
            unknown = (~known).to(log_odds.dtype)
            partly_known = (unknown @ members > 0) & ((1 - unknown) @ members > 0)
            left = (1 - targets @ members).clamp(min=0) * partly_known
            return (smoothed - left * ((unknown * log_odds.sigmoid()) @ members).clamp(min=1e-6).log()).sum(1).mean()


def _idle_options(loss: str, softmax_groups: Positions) -> dict[str, str]:
    """Why each of these options would have no effect."""
    reasons = {"reweight_after": "The loss counts no epochs: make another with `class_weights` when they are due"}
    if not softmax_groups:
        reasons |= dict.fromkeys(("ldam", "class_weights"), "It needs `softmax_groups`")
    if loss in ("bce", "plain-bce", "focal"):
        reasons |= dict.fromkeys(ASL_KEYS, 'It needs the loss "asl"')
    if loss in ("asl", "bce", "plain-bce"):
        reasons["focal_gamma"] = 'It needs the loss "focal"'
    return reasons
