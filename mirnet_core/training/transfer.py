"""Starting a head from another model's, whose labels may differ."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from mirnet_core.files import read_json
from mirnet_core.networks.heads import Head, load_head
from mirnet_core.progress import warn

START = "start.json"  # beside the other model's files: its `bundle`, and by our labels' ids its `columns`


def wants_batch_norm(folder: Path) -> bool:
    """A head that starts from another must read its features as that one does."""
    return not _starts_from_bundle(folder) or bool(read_json(folder / "head.json").get("batch_norm"))


def _starts_from_bundle(folder: Path) -> bool:
    return folder != Path() and (folder / START).exists()


def start_head(head: Head, folder: Path, labels: Sequence[str]) -> None:
    """If `folder` holds a model to start from, take its head's weights for the labels that match."""
    if _starts_from_bundle(folder):
        columns = read_json(folder / START)["columns"]
        pairs = {own: columns[label] for own, label in enumerate(labels) if label in columns}
        if not take_weights(head, load_head(folder), pairs):
            warn("params.yaml, head: it is built otherwise than the bundle's, so only the backbone is taken over.")


def take_weights(head: Head, other: Head, columns: dict[int, int]) -> bool:
    """Copy what all labels share, and each label's own weights from its column of `other`. False if they do not fit.

    Buffers stay, since the label graph and the colour statistics describe the rows that `head` will train on.
    """
    # The axes that grow with one more label are those of labels, in any kind of head.
    with torch.random.fork_rng(devices=[]):
        wider = dict(type(head)(head.spec.model_copy(update={"labels": head.spec.labels + 1})).named_parameters())
    own, theirs = dict(head.named_parameters()), dict(other.named_parameters())
    if own.keys() != theirs.keys():
        return False
    blocks = []
    for name, weights in own.items():
        axes = []  # along each, the place of theirs for each of our places
        for size, grown, their_size in zip(weights.shape, wider[name].shape, theirs[name].shape, strict=True):
            of_labels = grown > size
            shared = size - of_labels * head.spec.labels  # labels come last on their axis
            if their_size != shared + of_labels * other.spec.labels:
                return False
            matched = {shared + mine: shared + its for mine, its in columns.items() if of_labels}
            axes.append({place: place for place in range(shared)} | matched)
        blocks.append((weights, _grid(axes), theirs[name][_grid(axis.values() for axis in axes)]))
    for weights, places, values in blocks:
        weights.data[places] = values.detach()
    return True


def _grid(places: Iterable[Iterable[int]]) -> tuple[Tensor, ...]:
    return torch.meshgrid(*(torch.tensor(list(axis), dtype=torch.long) for axis in places), indexing="ij")
