"""Checking the plain arguments of the public classes, `MIRNet` and `MIRNetLoss`."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from mirnet_core.errors import MirnetError
from mirnet_core.labels.graph import GraphSettings, LabelGraph, count_graph
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth
from mirnet_core.networks.backbone_settings import MAE, BackboneSettings
from mirnet_core.networks.backbones import Backbone, starting_backbone
from mirnet_core.networks.head_settings import HeadSettings, keys_unread_by, reads_graph
from mirnet_core.networks.heads import Head, new_head

Positions = Sequence[Sequence[int]]  # pairs or groups of labels, each given by its column


def as_array(values: Any, name: str) -> Float[np.ndarray, "..."]:
    """A copy of a list, array or tensor."""
    try:
        return np.array(values.detach().cpu().double().numpy() if torch.is_tensor(values) else values, np.float64)
    except (TypeError, ValueError) as error:
        raise MirnetError(f"{name}: expected numbers ({error}).") from error


def as_positions(given: Positions | None, labels: int, name: str, size: int | None = None) -> list[tuple[int, ...]]:
    """Each entry must hold `size` different labels, or any number from two."""
    if given is None:
        return []
    entries = []
    for entry in given if isinstance(given, Iterable) else [given]:
        row = as_array(entry, name)
        fits = row.ndim == 1 and len(set(row)) == len(row) == (size or max(2, len(row)))
        if not fits or not np.isin(row, range(labels)).all():
            wanted = f"{size or 'several'} different labels, by their positions from 0 to {labels - 1}"
            raise MirnetError(f"{name}: found {entry!r}. Give {wanted}.")
        entries.append(tuple(map(int, row)))
    return entries


def as_groups(groups: Positions, labels: int) -> list[tuple[int, ...]]:
    checked = as_positions(groups, labels, "softmax_groups")
    members = [label for group in checked for label in group]
    if len(set(members)) < len(members):
        raise MirnetError("softmax_groups: a label is in two groups. Keep it in one.")
    return checked


def pairs_within(groups: Positions) -> list[tuple[int, ...]]:
    return [pair for group in groups for pair in combinations(group, 2)]


def as_truth(targets: Any, labels: int) -> Truth:
    """Yes above one half, and unknown for NaN or −1."""
    values = as_array(targets, "targets")
    if values.ndim != 2 or values.shape[1] != labels or not len(values):
        raise MirnetError(f"targets: expected the shape (photo, {labels}), not {values.shape}.")
    unknown = np.isnan(values) | (values == UNKNOWN)
    if len(wrong := values[~unknown & ((values < 0) | (values > 1))]):
        raise MirnetError(f"targets: found {wrong[0]}. A target must be in 0..1, or NaN for unknown.")
    return np.select([unknown, values > 0.5], [UNKNOWN, YES], NO).astype(np.int8)


def refuse_idle(owner: str, options: Mapping[str, Any], reasons: Mapping[str, str]) -> None:
    """`reasons` says why each option that it names would have no effect."""
    for key in options:
        if key in reasons:
            raise MirnetError(f"{owner}: `{key}` would have no effect here. {reasons[key]}.")


def label_names(labels: int | Sequence[str]) -> tuple[str, ...]:
    names = range(labels) if isinstance(labels, int | np.integer) else labels
    if isinstance(names, str) or not isinstance(names, Collection) or not len(names):
        raise MirnetError(f"MIRNet, labels: found {labels!r}. Give their number, or a list of their names.")
    return tuple(map(str, names))


def build_parts(
    labels: int,
    backbone: object,
    weights: str,
    size: int,
    head: str,
    targets: Any,
    excludes: Positions,
    related: Positions,
    softmax_groups: Positions,
    options: dict[str, Any],
) -> tuple[Backbone, Head]:
    """The backbone and the head that `MIRNet`'s arguments describe."""
    groups = as_groups(softmax_groups, labels)
    _refuse_idle(head, options, groups)
    parted = as_positions(excludes, labels, "excludes", size=2) + pairs_within(groups)
    graph = _label_graph(labels, targets, parted, related, options)
    settings = HeadSettings.parse(options | {"kind": head, "softmax": bool(groups)}, "MIRNet")
    network = _named_backbone(backbone, weights, size)
    return network, new_head(settings, network.width, graph, groups)


def check_images(images: Tensor, backbone: Backbone, head: Head) -> None:
    if not isinstance(images, Tensor) or not images.is_floating_point() or images.ndim != 4 or images.shape[1] != 3:
        found = f"{images.dtype} shaped {tuple(images.shape)}" if hasattr(images, "dtype") else type(images).__name__
        raise MirnetError(f"Expected a float tensor in 0..1, shaped (batch, 3, height, width), not {found}.")
    spec, (height, width) = backbone.spec, images.shape[2:]
    fixed = spec.shrink_to or getattr(getattr(backbone.network, "patch_embed", None), "strict_img_size", False)
    if fixed and (height, width) != (spec.size, spec.size):
        raise MirnetError(f"This backbone takes images of {spec.size} × {spec.size}, not {height} × {width}.")
    if height != width and (spec.branches or spec.max_grid or head.spec.settings.kind == "regions"):
        raise MirnetError(f"This model takes square images, not {height} × {width}.")
    # Looking at a GPU's values would make it wait. Augmentation may overshoot 0..1 a little.
    visible = images.is_cpu and images.numel() and not torch.compiler.is_compiling()
    if visible and not -1 < images.min() <= images.max() < 2:
        warnings.warn("MIRNet takes images in 0..1 and normalises them itself. These lie far outside.", stacklevel=4)


def _label_graph(
    labels: int, targets: Any, excludes: Positions, related: Positions, options: dict[str, Any]
) -> LabelGraph:
    """Takes `percentile` out of the options."""
    given = {"percentile": options.pop("percentile")} if "percentile" in options else {}
    # One photo with every label and one with none: all pairs meet equally often, and each prevalence is a half.
    truth = as_truth([[1] * labels, [0] * labels] if targets is None else targets, labels)
    edits = (
        as_positions(pairs, labels, name, size=2) for name, pairs in (("excludes", excludes), ("related", related))
    )
    return count_graph(truth, GraphSettings.parse(given, "MIRNet").percentile, *edits)


def _named_backbone(name: object, weights: str, size: int) -> Backbone:
    if not isinstance(size, int) or size < 1:
        raise MirnetError(f"MIRNet, size: found {size!r}. Give one side in pixels.")
    if not isinstance(name, str) or name == MAE:
        raise MirnetError(f'MIRNet, backbone: found {name!r}. Name a timm model, such as "resnet18".')
    try:
        return starting_backbone(BackboneSettings.parse({"name": name, "weights": weights}, "MIRNet"), size)
    except MirnetError as error:
        raise MirnetError(str(error).replace("params.yaml", "MIRNet")) from error


def _refuse_idle(head: str, options: dict[str, Any], softmax_groups: Positions) -> None:
    reasons = {
        "kind": "Give `head`",
        "softmax": "Give `softmax_groups`",
        "colour_statistics": "Only a study reads them",
        "colour_task": "Only a study trains it",
    }
    unread = keys_unread_by(head) + ["percentile"] * (not reads_graph(head))
    reasons = dict.fromkeys(unread, f"The {head} head does not read it") | reasons
    if head == "graph" or not softmax_groups:
        reasons["cosine"] = "It needs `softmax_groups`, and the mlp or regions head"
    refuse_idle("MIRNet", options, reasons)
