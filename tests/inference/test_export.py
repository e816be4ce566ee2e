import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from mirnet_core import MirnetError, Predictor
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.inference.bundle import Manifest, seal
from mirnet_core.inference.export import export
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.networks.heads import load_head, new_head
from mirnet_core.networks.onnx import onnx_function
from tests.inference.privacy import watched
from tests.release.test_stored import unpack


def with_a_graph_head(finished, folder):
    """The tiny study's bundle, whose specialist now has a graph head, so that one export holds both kinds of head."""
    bundle = shutil.copytree(finished.bundle, folder, copy_function=shutil.copyfile)
    (specialist,) = bundle.glob("specialists/*/specialist0")
    torch.manual_seed(0)
    graph = LabelGraph.load(finished.root / "models/graphs/fold0.npz")
    new_head(HeadSettings(softmax=True), load_head(specialist).spec.features, graph, [[2, 3]]).save(specialist)
    manifest = Manifest.read(bundle)
    seal(bundle, manifest)
    return bundle


@pytest.mark.long
def test_onnxruntime_decides_as_torch_does_and_needs_no_torch(finished, tmp_path):
    bundle = with_a_graph_head(finished, tmp_path / "bundle")
    with watched("export", bundle, "--out", tmp_path / "onnx"):
        pass
    photos = list(PhotoPack(finished.root / "data/test/photos.zip"))
    results = [Predictor.load(folder).predict(photos) for folder in (bundle, tmp_path / "onnx")]
    for original, exported in zip(*results, strict=True):
        assert (exported.labels, exported.warnings) == (original.labels, original.warnings)
        assert (exported.mask == original.mask).mean() > 0.999
        if np.array_equal(exported.mask, original.mask):  # rounding can move a pixel, and with it a tiny crop's frame
            assert exported.probabilities == pytest.approx(original.probabilities, abs=0.001)
    crops = np.stack([each.crop for each in results[0]])
    (probabilities,) = onnx_function(tmp_path / "onnx/classifier.onnx")(crops, colour_statistics(crops))
    assert probabilities == pytest.approx(np.array([[*each.probabilities.values()] for each in results[0]]), abs=0.001)
    assert b"mirnet_core/" not in (tmp_path / "onnx/classifier.onnx").read_bytes()

    code = "import sys, mirnet_core; mirnet_core.Predictor.load(sys.argv[1]); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "onnx"], check=True)
    with pytest.raises(MirnetError, match="is not empty"):
        export(finished.bundle, tmp_path)


@pytest.mark.parametrize("model", ["onnx", "frozen-mlp"])
def test_predict_reaches_no_other_host_and_leaves_home_empty(tmp_path, model):
    with watched("predict", f"models/{model}", "photos/a.png", "--out", "a.csv", cwd=unpack(tmp_path)) as process:
        pass
    assert "1 ok" in process.output
