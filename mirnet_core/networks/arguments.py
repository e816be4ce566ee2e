"""Checking the plain arguments of the public classes, `MIRNet` and `MIRNetLoss`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import torch
from jaxtyping import Float

from mirnet_core.errors import MirnetError
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth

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
