"""The comparators and controls, against their sources' sizes and formulas."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import torchvision
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal
from torch.nn.functional import binary_cross_entropy_with_logits

from mirnet_core import MIRNet, MirnetError, MIRNetLoss
from mirnet_core.labels.graph import count_graph
from mirnet_core.networks.backbone_settings import BackboneSpec
from mirnet_core.networks.backbones import Backbone
from mirnet_core.networks.comparators import c_gmvae
from mirnet_core.networks.comparators.faster_rcnn import _tongues
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.networks.heads import new_head
from mirnet_core.networks.ultralytics import import_ultralytics


def count(network):
    return sum(each.numel() for each in network.parameters())


def built(labels, backbone, head="linear"):
    """Without weights, which only need counting."""
    graph = count_graph(np.eye(labels, dtype=np.int8), 25, (), ())
    with torch.device("meta"):
        network = Backbone(BackboneSpec(name=backbone, size=224))
        return MIRNet.of(network, new_head(HeadSettings(kind=head), network.width, graph))


def test_densenet_has_the_7_978_856_weights_of_torchvisions():
    assert count(built(1000, "densenet121")) == torchvision.models.DenseNet121_Weights.DEFAULT.meta["num_params"]


def test_faster_rcnn_has_the_weights_of_torchvisions_and_a_sigmoid_per_label():
    with torch.device("meta"):
        theirs = torchvision.models.detection.fasterrcnn_resnet50_fpn(weights_backbone=None, num_classes=2)
    assert count(built(22, "faster-rcnn")) == count(theirs) + 22 * 1025


def test_yolo_gives_the_logits_of_ultralytics_own_classifier():
    theirs = import_ultralytics().nn.tasks.ClassificationModel("yolo12n-cls.yaml", nc=80, verbose=False)
    ours = MIRNet(80, "yolo12n-cls", size=64, head="linear")
    assert count(ours) == count(theirs) == 1_820_976  # as its yolo12-cls.yaml states
    *layers, classify = theirs.model
    ours.backbone.network.layers.load_state_dict(torch.nn.Sequential(*layers, classify.conv).state_dict())
    ours.head.output.weight.data, ours.head.bias.data = classify.linear.weight.data, classify.linear.bias.data
    images = torch.rand(2, 3, 64, 64)
    torch.testing.assert_close(ours(images), theirs(images), atol=1e-4, rtol=1e-4)


def test_c_gmvae_has_the_weights_of_its_description():
    def dense(*widths):
        return sum((a + 1) * b for a, b in pairwise(widths))

    encoders = dense(2048, 256, 512, 256, 128) + dense(22, 2048, 512, 256, 128)
    assert count(built(22, "resnet50", "c-gmvae").head) == encoders + dense(2048 + 64, 512, 2048) + 22


def test_c_gmvaes_loss_is_twice_the_published_one(monkeypatch):
    monkeypatch.setattr(c_gmvae, "_sample", lambda gaussian: gaussian[:, :64] + 0.1)
    torch.manual_seed(0)
    model = MIRNet(3, "test_resnet", head="c-gmvae").eval()
    head, targets = model.head, torch.tensor([[1.0, 0, 1]])
    outputs = model.classify(torch.randn(1, 2, head.inputs), torch.zeros(1, 0))
    ours = MIRNetLoss([0.5] * 3, "plain-bce", prior=0)(outputs.logits, targets) + head.auxiliary_loss(outputs, targets)

    def gaussians(encoded):
        return Independent(Normal(encoded[..., :64], (encoded[..., 64:] / 2).exp()), 1)

    true = head.label_encoder(head.embeddings(torch.eye(3)))[[0, 2]]
    z = outputs.states[:, :64] + 0.1
    of_labels, second = (head._decode(outputs.features, each) + head.bias for each in (true[None, :, :64].mean(1), z))
    paths = of_labels, outputs.logits, second
    a = sum(binary_cross_entropy_with_logits(logits, targets, reduction="sum") for logits in paths)
    b = gaussians(outputs.states).log_prob(z) - MixtureSameFamily(Categorical(torch.ones(2)), gaussians(true)).log_prob(
        z
    )
    c = sum(-logits.log_softmax(1)[0, [0, 2]].mean() for logits in paths[:2]) / 2
    torch.testing.assert_close(ours, 2 * (0.5 * a + 6 * b[0] + c), atol=1e-3, rtol=1e-4)


def test_c_gmvae_learns_from_photos_with_no_true_or_no_known_label():
    model = MIRNet(2, "test_resnet", head="c-gmvae")
    outputs = model.classify(torch.randn(2, 2, model.head.inputs), torch.zeros(2, 0))
    model.head.auxiliary_loss(outputs, torch.tensor([[0.0, 0], [torch.nan, torch.nan]])).backward()
    assert all(each.grad.isfinite().all() for each in model.head.decoder.parameters())
    assert not any(each.grad.any() for each in model.head.label_encoder.parameters())


def test_the_detectors_object_is_the_box_around_the_tongue_or_else_the_whole_crop():
    images = torch.zeros(2, 3, 16, 16)
    images[0, 0, 3:9, 5:7] = 0.2
    assert [each["boxes"].tolist() for each in _tongues(images)] == [[[5, 3, 7, 9]], [[0, 0, 16, 16]]]


def test_if_rcnets_mask_is_supervised_only_in_its_supervised_form():
    model = MIRNet(2, "if-rcnet-supervised", size=16, head="linear")
    model.backbone.network.mask.weight.data.zero_()
    model.backbone.network.mask.bias.data.fill_(2)
    model(torch.cat([torch.zeros(1, 3, 16, 16), torch.ones(3, 3, 16, 16)]))
    expected = torch.nn.functional.softplus(torch.tensor([2.0, -2, -2, -2])).mean()
    torch.testing.assert_close(model.backbone.take_own_loss(), expected)


def test_without_the_graph_no_label_hears_of_another():
    def others_move(**head):
        torch.manual_seed(0)
        model, images = MIRNet(3, "test_resnet", **head).eval(), torch.rand(2, 3, 32, 32)
        before = model(images)
        model.head.nodes.codes.data[0] += 1
        return not model(images)[:, 1:].equal(before[:, 1:])

    assert others_move(head="graph")
    assert not others_move(head="queries")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"backbone": "yolo12n-cls", "size": 48}, "a multiple of 32"),
        ({"backbone": "cbam-net", "weights": "default"}, "no pretrained weights"),
        ({"backbone": "test_resnet", "head": "linear", "hidden": 8}, "The linear head does not read it"),
    ],
)
def test_what_a_comparator_cannot_do_is_refused(arguments, message):
    with pytest.raises(MirnetError, match=message):
        MIRNet(2, **arguments)
