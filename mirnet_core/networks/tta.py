"""Test-time augmentation: the views of a crop whose logits are averaged."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from mirnet_core.networks.transforms import rotation, scaling, warp


@dataclass(frozen=True)
class View:
    """A change to a batch of crops in 0..1, and its weight in the mean."""

    change: Callable[[Tensor], Tensor]
    weight: float = 1.0
    keeps_colour: bool = True


def _turned(degrees: float) -> Callable[[Tensor], Tensor]:
    return lambda images: warp(images, rotation(images.new_full((images.shape[0],), degrees)))


def _scaled(factor: float) -> Callable[[Tensor], Tensor]:
    return lambda images: warp(images, scaling(images.new_full((images.shape[0],), factor)))


PLAIN, MIRRORED = View(lambda images: images), View(lambda images: images.flip(3))
TTA: dict[int, tuple[View, ...]] = {
    1: (PLAIN,),
    2: (PLAIN, MIRRORED),
    3: (PLAIN, MIRRORED, View(_scaled(1 / 0.9))),
    5: (
        PLAIN,
        MIRRORED,
        View(_turned(5), weight=0.5),  # the two turns count as one view
        View(_turned(-5), weight=0.5),
        View(_scaled(0.95)),
        View(lambda images: (1.05 * images).clamp(max=1), keeps_colour=False),
    ),
}
