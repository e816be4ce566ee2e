"""IF-RCNet (Liang, Wang, Yao and Yang, Sci. Rep. 15, 2025): a U-Net, and a classifier that reads its mask and maps."""

from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, max_pool2d

from mirnet_core.networks.comparators.cbam import WIDTHS, Cbam, pair, unit
from mirnet_core.networks.comparators.network import UNIT_RANGE, Network
from mirnet_core.networks.transforms import AdaptivePool

TOP = 512  # channels at the bottom of the U-Net and the top of the classifier
GRID = 7


class IfRcNet(Network):
    """Gives one token: the state of the classifier's second hidden layer. Nothing supervises the mask."""

    num_features, stride, normalisation = TOP, 16, UNIT_RANGE

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.attention = nn.ModuleList(map(Cbam, WIDTHS))  # the U-Net and the classifier share these
        self.down = nn.ModuleList(pair(a, b) for a, b in pairwise((3, *WIDTHS)))
        self.bottom = pair(WIDTHS[-1], TOP)
        self.up = nn.ModuleList(UpStep(width) for width in reversed(WIDTHS))
        self.mask = nn.Conv2d(WIDTHS[0], 1, 1)

        self.entries = nn.ModuleList([unit(4, WIDTHS[0], stride=2, dilation=3)])
        self.entries.extend(unit(a, b) for a, b in pairwise(WIDTHS))
        self.fusions = nn.ModuleList([unit(2 * WIDTHS[0], WIDTHS[0], stride=2, dilation=2)])
        self.fusions.extend(pair(2 * width, width) for width in WIDTHS[1:])
        self.top = nn.Sequential(unit(WIDTHS[-1], TOP), AdaptivePool(GRID), nn.Flatten())
        for inputs in (TOP * GRID**2, TOP):
            self.top.extend([nn.Linear(inputs, TOP), nn.ReLU(), nn.Dropout(0.5)])

    def forward_features(self, images: Float[Tensor, "batch 3 size size"]) -> Float[Tensor, "batch 1 width"]:
        return self._classify(images, *self._segment(images))

    def _segment(self, images: Float[Tensor, "batch 3 size size"]) -> tuple[Tensor, list[Tensor]]:
        """The mask's logits, and the encoder's four maps."""
        x, maps = images, []
        for down, attend in zip(self.down, self.attention, strict=True):
            maps.append(attend(down(x)))
            x = max_pool2d(maps[-1], 2)
        x = self.bottom(x)
        for up, skipped in zip(self.up, reversed(maps), strict=True):
            x = up(x, skipped)
        return self.mask(x), maps

    def _classify(self, images: Tensor, mask: Tensor, maps: list[Tensor]) -> Float[Tensor, "batch 1 width"]:
        x = torch.cat([images, mask.sigmoid()], 1)
        for entry, attend, own, fuse in zip(self.entries, self.attention, maps, self.fusions, strict=True):
            x = attend(entry(x))
            side = min(x.shape[-1], own.shape[-1])  # the larger of the two is pooled to the other's size
            x = fuse(torch.cat([max_pool2d(each, each.shape[-1] // side) for each in (x, own)], 1))
        return self.top(x)[:, None]


class SupervisedIfRcNet(IfRcNet):
    """Its mask learns the tongue, which in a crop is all that is not black."""

    def _segment(self, images: Float[Tensor, "batch 3 size size"]) -> tuple[Tensor, list[Tensor]]:
        mask, maps = super()._segment(images)
        if self.training:
            self.own_loss = binary_cross_entropy_with_logits(mask.float(), (images.amax(1, keepdim=True) > 0).float())
        return mask, maps


class UpStep(nn.Module):
    """Doubles the side, and joins the encoder's map after a gate of three parallel convolutions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.branches = nn.ModuleList(_normalised(width, width, *shape) for shape in ((1, 1), (3, 1), (3, 2)))
        self.gate = nn.Sequential(nn.ReLU(), _normalised(3 * width, width, 1, 1), nn.Sigmoid())
        self.fuse = pair(2 * width, width)

    def forward(self, x: Tensor, skipped: Tensor) -> Tensor:
        gate = self.gate(torch.cat([branch(skipped) for branch in self.branches], 1))
        return self.fuse(torch.cat([self.enlarge(x), skipped * (1 + gate)], 1))


def _normalised(inputs: int, outputs: int, kernel: int, dilation: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))
