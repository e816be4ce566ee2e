"""What only a GPU can show. `python -m benchmarks.gpu` runs these too, where pytest may not be installed."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import TestCase, skipUnless
from unittest.mock import patch

import numpy as np
import torch

from mirnet_core.evaluation.metrics import macro_pr_auc
from mirnet_core.networks.devices import PackedData, map_rows, mixed_precision, on_cuda
from mirnet_core.training.finetuning import Classification, finetune, new_classifier
from mirnet_core.training.loop import Trainer
from mirnet_core.training.losses import MIRNetLoss
from mirnet_core.training.modes import Mode
from tests.training import toys
from tests.training.toys import RUN, SCHEMA

DATA = toys.data()
CONVNET = {"name": "test_resnet", "weights": "random"}
RESIDENT_SHARE = "mirnet_core.networks.devices.RESIDENT_SHARE"
AUGMENT = {"rotate": 9, "blur": 0.05, "hue": 0.1, "randaugment": 8, "geometric_only": False, "erasing": 0.5, "mix": 1}

needs_kernels = skipUnless(torch.cuda.is_available(), "a pretended GPU cannot show this")


@skipUnless(on_cuda(), "no NVIDIA GPU")
class OnCuda(TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(TemporaryDirectory()))

    def trained(self, epochs=15, **sections):
        config = toys.config(
            self.folder, train={"epochs": epochs, "layer_decay": 1}, head={"kind": "graph"}, **sections
        )
        finetune(classifier := new_classifier(config, DATA, RUN), config, DATA, RUN)
        return classifier

    def assert_learns(self, **sections):
        logits = map_rows(self.trained(**sections).logits_of, DATA.packed(), RUN.fold.score, "")
        self.assertGreater(macro_pr_auc(DATA.truth[RUN.fold.score], logits), 0.85)

    def test_batches_hold_their_rows_whether_streamed_or_resident(self):
        draws = np.random.default_rng(0).integers(80, size=(50, 16))
        for share in (0, 0.25):
            with patch(RESIDENT_SHARE, share):
                data = PackedData(pixels=DATA.crops)
            batches = torch.stack([data[rows]["pixels"] for rows in draws])
            self.assertTrue(batches.is_cuda)
            np.testing.assert_array_equal(batches.cpu(), DATA.crops[draws])

    def test_a_training_step_never_waits_for_the_gpu(self):
        config = toys.config(self.folder, head={"kind": "graph", "softmax": True}, augment=AUGMENT, train={"ema": 0.9})
        criterion = MIRNetLoss.for_schema(SCHEMA, DATA.graphs[0].prevalence, "asl", config.objective, [[0, 1, 2]])
        model = Classification(new_classifier(config, DATA, RUN), criterion, config)
        self.addCleanup(torch.cuda.set_sync_debug_mode, "default")
        for share in (0, 0.25):
            with patch(RESIDENT_SHARE, share):
                trainer = Trainer(model, DATA.packed(), config.schedule(RUN), None, Mode(mixed_precision()))
            trainer.step(RUN.fold.train, 0, 0.01)
            torch.cuda.set_sync_debug_mode("error")
            trainer.step(RUN.fold.train, 1, 0.01)
            torch.cuda.set_sync_debug_mode("default")
            self.assertTrue(trainer.unchecked[-1].isfinite())

    def test_a_gpu_predicts_what_a_cpu_does(self):
        classifier, batch = self.trained(epochs=2), DATA.packed()[RUN.fold.score]
        on_gpu = map_rows(classifier.logits_of, DATA.packed(), RUN.fold.score, "")
        on_cpu = classifier.cpu().logits_of({name: tensor.cpu() for name, tensor in batch.items()})
        np.testing.assert_allclose(on_gpu, on_cpu.detach(), atol=0.02, rtol=0.01)  # cuDNN may convolve in TF32

    @needs_kernels
    def test_a_vit_and_a_convnet_learn(self):
        self.assert_learns()
        self.assert_learns(backbone=CONVNET)

    @needs_kernels
    def test_they_learn_on_a_gpu_without_bf16(self):
        with patch("torch.cuda.is_bf16_supported", lambda including_emulation=True: including_emulation):
            self.test_a_vit_and_a_convnet_learn()

    @needs_kernels
    def test_a_compiled_backbone_learns(self):
        if not find_spec("triton"):
            self.skipTest("nothing is compiled without Triton")
        torch._dynamo.utils.counters.clear()
        with patch("mirnet_core.training.modes.REPAID_AFTER", 0):
            self.assert_learns()
        self.assertTrue(torch._dynamo.utils.counters["aot_autograd"]["ok"])
