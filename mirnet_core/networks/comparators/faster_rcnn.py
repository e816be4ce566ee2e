"""Faster R-CNN (Ren et al., 2015), adapted to photos whose signs have no boxes: the tongue is its only object."""

import timm
import torch
from jaxtyping import Float
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.ops import masks_to_boxes

from mirnet_core.networks.comparators.network import UNIT_RANGE, Network
from mirnet_core.networks.hub import downloading
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.networks.transforms import normalise

RESNET = "resnet50.a1_in1k"
PROPOSALS = 16  # for each photo. torchvision's 512 are meant for scenes with dozens of objects
ANCHORS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)  # each pyramid level's, as shares of the image's side


class FasterRcnn(Network):
    """A ResNet-50 with a feature pyramid. Gives one token: the features of the box that scores highest.

    In training it gives those of a random foreground proposal, so that the head learns from all of them in time.
    """

    num_features, stride, normalisation = 1024, 16, UNIT_RANGE

    def __init__(self, size: int) -> None:
        super().__init__(size)
        backbone = resnet_fpn_backbone(
            backbone_name="resnet50", weights=None, norm_layer=torch.nn.BatchNorm2d, trainable_layers=5
        )
        self.detector = FasterRCNN(
            backbone,
            num_classes=2,
            rpn_anchor_generator=AnchorGenerator([(share * size,) for share in ANCHORS], [(0.5, 1, 2)] * len(ANCHORS)),
            rpn_pre_nms_top_n_train=4 * PROPOSALS,
            rpn_pre_nms_top_n_test=4 * PROPOSALS,
            rpn_post_nms_top_n_train=4 * PROPOSALS,
            rpn_post_nms_top_n_test=PROPOSALS,
            box_batch_size_per_image=PROPOSALS,
        )

    def load_pretrained(self) -> None:
        with downloading(RESNET, "backbone.name"):
            weights = timm.create_model(RESNET, pretrained=True, num_classes=0).state_dict()
        self.detector.backbone.body.load_state_dict(weights)

    def forward_features(self, images: Float[Tensor, "batch 3 size size"]) -> Float[Tensor, "batch 1 width"]:
        heads, sizes = self.detector.roi_heads, [(images.shape[2], images.shape[3])] * len(images)
        maps = self.detector.backbone(normalise(images, Normalisation()))
        with torch.autocast(images.device.type, enabled=False):  # bf16 is too coarse for the corners of boxes
            maps, targets = {name: each.float() for name, each in maps.items()}, _tongues(images)
            boxes, losses = self.detector.rpn(ImageList(images, sizes), maps, targets)
            if self.training:
                boxes, _, classes, shifts = heads.select_training_samples(boxes, targets)
            else:  # an untrained network may propose nothing
                boxes = [each if len(each) else each.new_tensor([[0, 0, *sizes[0]]]) for each in boxes]
            features = heads.box_head(heads.box_roi_pool(maps, boxes, sizes))
            scores, predicted_shifts = heads.box_predictor(features)
            if self.training:
                self.own_loss = sum([*losses.values(), *fastrcnn_loss(scores, predicted_shifts, classes, shifts)])
                merit = torch.cat(classes) + torch.rand(len(scores), device=images.device)
            else:
                merit = scores[:, 1] - scores[:, 0]
        counts = [len(each) for each in boxes]
        photos = zip(features.split(counts), merit.split(counts), strict=True)
        return torch.stack([own[merits.argmax()] for own, merits in photos])[:, None]


def _tongues(images: Float[Tensor, "batch 3 size size"]) -> list[dict[str, Tensor]]:
    """The box around all of each crop that is not black, as torchvision's detectors take it."""
    masks = images.amax(1) > 0
    masks |= ~masks.any((1, 2), keepdim=True)
    boxes = masks_to_boxes(masks) + images.new_tensor([0, 0, 1, 1])  # it gives the last pixel, not the edge after it
    return [{"boxes": box[None], "labels": box.new_ones(1, dtype=torch.long)} for box in boxes]
