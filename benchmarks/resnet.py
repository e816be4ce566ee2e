"""The baseline for time: a ResNet-18 in a bare timm loop, on a study's crops. `python -m benchmarks.resnet STUDY`.

It has a softmax for each group, so the groups must be exclusive, as TonguExpert's are.
It trains in the precision that the study does, since a float32 baseline would flatter a study in bf16.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from mirnet_core.datasets.folds import list_runs, load_folds
from mirnet_core.evaluation.metrics import macro_f1
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import YES, LabelTable
from mirnet_core.networks.devices import autocast
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.networks.transforms import mirror, normalise, to_unit
from mirnet_core.networks.weights import timm_network
from mirnet_core.process import configure_process

EPOCHS, BATCH, RATE = 6, 32, 0.002


def main(data: Path) -> None:
    crops, truth = np.load(data / "crops/crops.npy", "r"), LabelTable.load(data / "fit/labels.npz").values
    fold = list_runs(load_folds(data / "folds.json"), [0], np.load(data / "crops/usable.npy"))[0].fold
    groups, targets = Schema.load(data / "fit/schema.json").columns.values(), torch.tensor(truth == YES).float()
    weights, steps = targets[fold.train].sum(0).clamp(min=1) ** -0.5, len(fold.train) // BATCH
    weights /= (targets[fold.train] * weights).sum(1).mean() / len(groups)
    torch.manual_seed(0)
    model = timm_network("resnet18.a1_in1k", crops.shape[1], "", pretrained=True)
    model.reset_classifier(truth.shape[1])
    optimiser = torch.optim.AdamW(model.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=EPOCHS * steps)

    def images(rows: np.ndarray) -> torch.Tensor:
        return normalise(to_unit(torch.tensor(crops[rows])), Normalisation())

    for epoch in range(EPOCHS):
        for rows in np.random.default_rng(epoch).permutation(fold.train)[: steps * BATCH].reshape(steps, BATCH):
            with autocast():
                logits = model.train()(mirror(images(rows))).float()
            losses = [cross_entropy(logits[:, own], targets[rows][:, own], weights[own]) for own in groups]
            torch.stack(losses).sum().backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        with torch.no_grad():
            logits = torch.cat([model.eval()(images(fold.score[[row]])) for row in range(len(fold.score))])
        answers = torch.cat([logits[:, own] == logits[:, own].amax(1, keepdim=True) for own in groups], 1)
        score = macro_f1(truth[fold.score], answers.numpy())
        print(f"Epoch {epoch + 1}: validation macro F1 {score:.3f}, after {time.process_time():.0f} processor seconds.")


if __name__ == "__main__":
    configure_process()
    main(Path(sys.argv[1], "data"))
