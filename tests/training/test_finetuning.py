import numpy as np
import pytest
import timm
import torch
from sklearn.metrics import average_precision_score
from torch import nn

from mirnet_core.networks.devices import map_rows, on_device
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training import distributed, finetuning
from mirnet_core.training.finetuning import finetune, new_classifier, parameter_groups, train_classifier
from tests.training import toys
from tests.training.toys import RUN, changed, weights

DATA = toys.data()


def logits(classifier):
    return map_rows(classifier.eval().logits_of, DATA.packed(), RUN.fold.score, "")


@pytest.mark.parametrize(
    "sections",
    [
        {"head": {"kind": "graph"}},
        {"head": {"kind": "graph", "nodes": "shared", "softmax": True}},
        {"head": {"kind": "regions"}, "loss": "focal"},
        {"head": {"softmax": True, "cosine": True}, "objective": {"ldam": 0.1, "class_weights": 0.5}, "loss": "bce"},
        {"augment": {"mix": 0.5}, "strategies": {"supcon_epochs": 1, "pseudo_labels": True}},
    ],
    ids=["graph", "shared-softmax", "regions", "ldam", "strategies"],
)
def test_a_classifier_learns_the_toy_task_and_survives_saving(sections, tmp_path):
    config = toys.config(tmp_path, train={"epochs": 15, "layer_decay": 1}, **sections)
    classifier, _ = train_classifier(config, DATA, RUN)
    assert average_precision_score(DATA.truth[RUN.fold.score], logits(classifier)) > 0.85
    classifier.save(tmp_path / "saved")
    np.testing.assert_array_equal(logits(on_device(MIRNet.load(tmp_path / "saved"))), logits(classifier))


def test_each_lower_layer_learns_more_slowly(tmp_path):
    config = toys.config(tmp_path, train={"layer_decay": 0.5})
    classifier = new_classifier(config, DATA, RUN)
    groups = parameter_groups(classifier.head, classifier.backbone, config.train)
    scales = {parameter: group.get("lr_scale", 1) for group in groups for parameter in group["params"]}
    vit = classifier.backbone.network
    layers = vit.patch_embed.proj, vit.blocks[0].mlp.fc1, vit.blocks[1].mlp.fc1, vit.norm, classifier.head
    assert [scales[layer.bias] for layer in layers] == [0.25, 0.5, 1, 1, 1]
    assert set(scales) == set(classifier.parameters())


def test_lora_changes_its_three_layers_by_a_low_rank_update_and_nothing_else(tmp_path):
    config = toys.config(tmp_path, train={"lora_rank": 2})
    classifier = new_classifier(config, DATA, RUN)
    before = weights(classifier.backbone.network)
    finetune(classifier, config, DATA, RUN)
    after = weights(classifier.backbone.network.cpu())
    assert set(after) == set(before)
    layers = {f"blocks.{block}.{layer}.weight" for block in (0, 1) for layer in ("attn.qkv", "mlp.fc1", "mlp.fc2")}
    assert changed(before, after) == layers
    assert {int(torch.linalg.matrix_rank(after[name] - before[name], rtol=0.02)) for name in layers} <= {1, 2}


def test_lora_reaches_a_qkv_whose_weight_timm_reads_directly():
    network = timm.create_model("eva02_tiny_patch14_224", img_size=28, depth=1, embed_dim=48, num_classes=0)
    with finetuning.lora(network, 2, 4):
        network(torch.rand(1, 3, 28, 28)).square().sum().backward()
        assert network.blocks[0].attn.qkv.lora_B["default"].weight.grad is not None


def test_a_mixed_crop_is_judged_by_its_own_and_its_partners_labels(tmp_path, monkeypatch):
    config = toys.config(tmp_path)
    monkeypatch.setattr(finetuning, "mix", lambda images, settings: (images, 0.75))
    classifier = new_classifier(config, DATA, RUN)
    classifier.head.bias.data.zero_()
    classifier.head.score = lambda states, features: torch.tensor([[1.0], [10], [100]]).repeat(1, 5)
    objective = finetuning.Classification(classifier, lambda logits, targets: (logits * targets).sum(), config)
    truth = torch.zeros(3, 5, dtype=torch.int8)
    truth[0, 0] = 1  # only the first crop has the label, and the second crop is mixed with it
    batch = {"pixels": torch.zeros(3, 16, 16, 3, dtype=torch.uint8), "colours": torch.zeros(3, 1), "truth": truth}
    assert objective(batch) == 0.75 * 1 + 0.25 * 10
    classifier.backbone.network.own_loss = 1000.0  # as a detector's, which no label weighs on
    assert objective(batch) == 0.75 * 1 + 0.25 * 10 + 1000


def test_a_frozen_stage_keeps_its_batch_statistics(tmp_path):
    config = toys.config(tmp_path, backbone={"name": "test_resnet", "weights": "random"}, train={"frozen_stages": 1})
    before = weights((classifier := new_classifier(config, DATA, RUN)).backbone.network)
    finetune(classifier, config, DATA, RUN)
    moved = changed(before, weights(classifier.backbone.network))
    assert {name.partition(".")[0] for name in moved} == {"layer2", "layer3", "layer4"}
    assert "layer2.0.bn1.running_mean" in moved


def test_synchronised_batch_norm_keeps_densenets_activations(monkeypatch):
    torch.manual_seed(0)
    network, images = nn.Sequential(timm.create_model("densenet121", num_classes=0)).eval(), torch.rand(2, 3, 32, 32)
    expected = network(images)
    monkeypatch.setattr(distributed, "count", lambda: 2)
    monkeypatch.setattr(distributed, "on_cuda", lambda: True)
    distributed.synchronise_batch_norm(network)
    assert sum(isinstance(layer, nn.SyncBatchNorm) for layer in network.modules()) == 121
    torch.testing.assert_close(network.eval()(images), expected)
