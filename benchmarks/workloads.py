"""What the speed benchmark times. Each workload is a function that does its work once, on random weights and pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

from benchmarks.published import HEADS, WIDTH, Jpegs, PerImageHead, published_epoch
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.schema import Group, Label, Rules, Schema
from mirnet_core.networks.backbone_settings import BackboneSettings, BackboneSpec
from mirnet_core.networks.backbones import Backbone
from mirnet_core.networks.devices import PackedData, autocast, best_device, map_rows, mixed_precision, on_device
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.networks.heads import Head, new_head
from mirnet_core.networks.mae import MaskedAutoencoder, build_vit
from mirnet_core.networks.mae_settings import VitShape
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.training.config import TrainConfig
from mirnet_core.training.finetuning import Classification, parameter_groups
from mirnet_core.training.loop import Schedule, Trainer
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.modes import Mode
from mirnet_core.training.pretraining import Reconstruction
from mirnet_core.training.settings import AugmentSettings, ObjectiveSettings, StrategySettings, TrainSettings

Work = Callable[[], object]

LABELS, HEAD_BATCH, PHOTO = 22, 200, (635, 540)
HEAD = HeadSettings(nodes="shared", heads=HEADS, width=WIDTH)
AUGMENT = AugmentSettings(randaugment=2, magnitude=9, geometric_only=False, erasing=0.25)
SCHEMA = Schema(
    groups={"sign": Group(labels={f"s{number}": Label() for number in range(LABELS)})},
    rules=Rules(excludes=tuple((f"sign.s{number}", f"sign.s{number + 1}") for number in range(13))),
)


@dataclass
class Workloads:
    """MIRNet's published model, or a smaller `vit` for a quick look."""

    vit: VitShape
    size: int
    batch: int
    steps: int
    scratch: Path

    def __post_init__(self) -> None:
        random, self.photos = np.random.default_rng(0), self.batch * self.steps
        truth = (random.random((max(self.photos, 1000), LABELS)) < np.linspace(0.03, 0.7, LABELS)).astype(np.int8)
        self.graph, self.truth = build_graph(truth, SCHEMA, GraphSettings()), truth[: self.photos]
        self.crops = random.integers(256, size=(self.photos, self.size, self.size, 3), dtype=np.uint8)
        self.colours = np.zeros((self.photos, 1), np.float32)

    def published_head(self) -> Work:
        head = PerImageHead(self.vit.width, self.graph.edges, self.graph.weights).to(best_device())
        features = torch.randn(HEAD_BATCH, self.vit.width, device=best_device(), requires_grad=True)

        def work() -> None:
            with torch.autocast("cuda", enabled=features.is_cuda):
                logits = head(features)
            logits.float().sum().backward()

        return work

    def our_head(self) -> Work:
        model = MIRNet.of(None, self._head()).to(best_device())
        tokens = torch.randn(HEAD_BATCH, 1, self.vit.width, device=best_device(), requires_grad=True)

        def work() -> None:
            with autocast():
                logits = model.classify(tokens, tokens.new_zeros(HEAD_BATCH, 1)).logits
            logits.sum().backward()

        return work

    def published_step(self) -> Work:
        files = [self.scratch / f"{row}.jpg" for row in range(self.photos)]
        for file, crop in zip(files, self.crops, strict=True):
            Image.fromarray(crop).resize(PHOTO).save(file, quality=90)
        head = PerImageHead(self.vit.width, self.graph.edges, self.graph.weights)
        return published_epoch(self._timm_vit(), head, Jpegs(files, self.truth, self.size), self.batch)

    def our_step(self) -> Work:
        classifier, train, objective = self._classifier, TrainSettings(), ObjectiveSettings()
        config = TrainConfig(
            "asl", BackboneSettings(), HEAD, objective, AUGMENT, train, StrategySettings(), self.scratch
        )
        model = Classification(
            classifier, MIRNetLoss.for_schema(SCHEMA, self.graph.prevalence, "asl", objective), config
        )
        return self._steps(
            Trainer(
                model,
                self._data,
                self._schedule,
                parameter_groups(classifier.head, classifier.backbone, train),
                Mode(mixed_precision()),
            )
        )

    def bare_step(self) -> Work:
        """The backbone alone on a ready batch, in our precision and with our optimiser."""
        network = self._timm_vit().to(best_device())
        optimiser = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)
        images = torch.randn(self.batch, 3, self.size, self.size, device=best_device())

        def work() -> None:
            for _ in range(self.steps):
                with autocast():
                    loss = network(images).float().square().mean()
                loss.backward()
                optimiser.step()
                optimiser.zero_grad()

        return work

    def pretraining(self) -> Work:
        decoder = VitShape(patch=self.vit.patch, width=512, depth=self.vit.depth * 2 // 3 or 1, heads=16)
        model = Reconstruction(MaskedAutoencoder(build_vit(self.vit, self.size), decoder, 0.75), False, Normalisation())
        return self._steps(Trainer(model, self._data, self._schedule, None, Mode(mixed_precision())))

    def prediction(self) -> Work:
        classifier = on_device(self._classifier)
        return lambda: map_rows(classifier.logits_of, self._data, np.arange(self.photos), "predicting")

    @cached_property
    def _classifier(self) -> MIRNet:
        return MIRNet.of(Backbone(BackboneSpec(name="mae", size=self.size, vit=self.vit), 0.1), self._head())

    @cached_property
    def _data(self) -> PackedData:
        return PackedData(pixels=self.crops, colours=self.colours, truth=self.truth)

    @property
    def _schedule(self) -> Schedule:
        return Schedule("train", 1, self.batch, 1e-4, 0.05, 0, 0)

    def _steps(self, trainer: Trainer) -> Work:
        batches = np.arange(self.photos).reshape(self.steps, -1)
        return lambda: [trainer.step(rows, step, 1e-4) for step, rows in enumerate(batches)]

    def _head(self) -> Head:
        return new_head(HEAD, self.vit.width, self.graph)

    def _timm_vit(self) -> torch.nn.Module:
        vit = self.vit
        shape = {"patch_size": vit.patch, "embed_dim": vit.width, "depth": vit.depth, "num_heads": vit.heads}
        return timm.create_model("vit_base_patch16_224", img_size=self.size, num_classes=0, drop_path_rate=0.1, **shape)
