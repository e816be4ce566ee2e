"""YOLO11n-seg: ultralytics' network and loss, without its trainer, which writes caches and reaches the internet."""

from pathlib import Path

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor
from torchvision.ops import box_convert

from mirnet_core.errors import MirnetError
from mirnet_core.networks.ultralytics import import_ultralytics
from mirnet_core.segmentation.network import TURNS, TongueNetwork, expose

ARCHITECTURE = "yolo11n-seg.yaml"
OUTSIDE = -8.0  # the logit of pixels beyond the detected box
BOX_SLACK = 0.03  # of the image's side; a tight box would shave the tongue's edge
MIN_SCORE = 0.05


class Yolo(TongueNetwork):
    """YOLO11n-seg with a class for each turn. Takes images shaped (batch, 3, height, width), with sides in 32s."""

    thread_safe = False  # its last layer stores the anchors of the picture in hand

    def __init__(self, with_turns: bool = True) -> None:
        super().__init__()
        self.classes = TURNS if with_turns else 1
        ultralytics = import_ultralytics()
        self.yolo = ultralytics.nn.tasks.SegmentationModel(ARCHITECTURE, nc=self.classes, verbose=False)
        self.yolo.model[-1].dynamic = True  # or it keeps the anchors of one size
        self.yolo.args = ultralytics.cfg.get_cfg()  # the loss's weights

    def start_from(self, path: Path) -> None:
        """Take every tensor of a YOLO11n checkpoint but the class scores, whose number differs."""
        try:
            weights = import_ultralytics().nn.tasks.load_checkpoint(str(path))[0].state_dict()
        except Exception as error:  # unpickling raises anything
            raise MirnetError(f"{path}: not an ultralytics checkpoint. Download yolo11n-seg.pt again.") from error
        own = self.yolo.state_dict()
        fitting = {name: value for name, value in weights.items() if name in own and value.shape == own[name].shape}
        if len(fitting) < 0.8 * len(own):
            raise MirnetError(f"{path}: these are the weights of another network. Use those of YOLO11n-seg.")
        self.yolo.load_state_dict(fitting, strict=False)

    def forward(
        self, images: Float[Tensor, "batch 3 height width"]
    ) -> tuple[Float[Tensor, "batch height width"], Float[Tensor, "batch turn"]]:
        """The mask and the scores of the best detection. A photo has one tongue, so nothing needs suppressing."""
        (detections, prototypes), _ = self.yolo(expose(images))
        surest = detections[:, 4 : 4 + self.classes].sum(1, keepdim=True).argmax(2, keepdim=True)
        best = detections.gather(2, surest.expand(-1, detections.shape[1], -1))[..., 0]
        box, scores, coefficients = best[:, :4, None, None], best[:, 4 : 4 + self.classes], best[:, 4 + self.classes :]
        logits = torch.einsum("bk,bkhw->bhw", coefficients, prototypes)
        logits = F.interpolate(logits[:, None], images.shape[2:], mode="bilinear")[:, 0]
        y, x = (torch.arange(side, device=images.device) + 0.5 for side in images.shape[2:])
        reach = box[:, 2:] / 2 + BOX_SLACK * max(images.shape[2:])
        inside = ((x - box[:, 0]).abs() <= reach[:, 0]) & ((y[:, None] - box[:, 1]).abs() <= reach[:, 1])
        return torch.where(inside & (scores.sum(1) >= MIN_SCORE)[:, None, None], logits, OUTSIDE), scores

    def loss(
        self,
        images: Float[Tensor, "batch 3 size size"],
        truth: Float[Tensor, "batch 1 size size"],
        turns: Int[Tensor, " batch"],
    ) -> Float[Tensor, ""]:
        """ultralytics' box, class and mask losses, with each scene's box taken from its mask."""
        masks = F.avg_pool2d(truth, 2)[:, 0] > 0.5
        rows = masks.flatten(1).any(1).nonzero()[:, 0]
        spans = torch.stack([masks[rows].any(1), masks[rows].any(2)], 1).float()  # columns, then rows, with tongue
        corners = torch.cat([spans.argmax(2), masks.shape[-1] - spans.flip(2).argmax(2)], 1) / masks.shape[-1]
        targets = {
            "img": expose(images),
            "batch_idx": rows.float(),
            "cls": turns[rows, None].float(),
            "bboxes": box_convert(corners, "xyxy", "cxcywh"),
            "masks": masks,
        }
        return self.yolo.loss(targets)[0].sum() / len(images)
