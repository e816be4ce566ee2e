"""Writing a bundle's networks as ONNX, beside the settings that prediction needs."""

import logging
import shutil
import warnings
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor, nn
from torch.export import Dim

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.errors import MirnetError, require_extra
from mirnet_core.evaluation.familiarity import FILE_NAME
from mirnet_core.files import write_json
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.crop import mask_crop
from mirnet_core.inference.bundle import COLOUR, FAMILIARITY, FORMAT, SEGMENTER, Manifest, seal
from mirnet_core.inference.exported import CLASSIFIER, DECIDER, WITH_FEATURES, ExportedClassifiers
from mirnet_core.inference.models import Models
from mirnet_core.inference.outputs import writing_bundle
from mirnet_core.inference.predictor import load_familiarity
from mirnet_core.networks.devices import only_cpu
from mirnet_core.networks.onnx import import_onnxruntime
from mirnet_core.networks.transforms import to_unit
from mirnet_core.segmentation.building import load_network
from mirnet_core.segmentation.network import TongueNetwork
from mirnet_core.segmentation.settings import EXPORTED, SegmenterCard

TOLERANCE = 0.001


class AllRuns(nn.Module):
    """From crops to probabilities: every run's views, specialists and calibration, then their mean.

    Its second output is the first run's summary token.
    """

    def __init__(self, models: Models) -> None:
        super().__init__()
        self.frozen, self.ensembles = models.frozen, nn.ModuleList(run.ensemble for run in models.runs)
        self.postprocessors = [run.postprocessor for run in models.runs]

    def forward(
        self, crops: UInt8[Tensor, "batch size size 3"], colours: Float[Tensor, "batch statistic"]
    ) -> tuple[Float[Tensor, "batch label"], Float[Tensor, "batch width"]]:
        images = {"features": self.frozen(to_unit(crops))} if self.frozen else {"pixels": crops}
        answers, summaries = [], []
        for ensemble, post in zip(self.ensembles, self.postprocessors, strict=True):
            both, summary = ensemble(images | {"colours": colours})
            logits = both[:, 1]
            summaries.append(summary)
            scaled = logits * logits.new_tensor(post.slopes) + logits.new_tensor(post.intercepts)
            # onnxruntime's Sigmoid is an approximation, which is too coarse near 0 to scale a group by.
            p = 1 / (1 + (-scaled).clamp(max=80).exp())
            for columns in post.sum_to_one:
                member = p.new_tensor([column in columns for column in range(len(post.slopes))])
                p = p / ((p * member).sum(1, keepdim=True) * member + (1 - member))
            answers.append(p)
        return torch.stack(answers).mean(0), summaries[0]


class OnBytes(nn.Module):
    """A segmentation network that takes pictures as bytes."""

    def __init__(self, network: TongueNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, pictures: UInt8[Tensor, "batch height width 3"]) -> tuple[Tensor, Tensor]:
        return self.network(to_unit(pictures))


def export(bundle: Path, out: Path, force: bool = False) -> float:
    """Write the export whole or not at all. Returns the largest change of a probability on some drawn tongues."""
    require_extra("export", "onnx", "onnxscript", "onnxruntime")
    manifest = Manifest.load(bundle)
    manifest.require_classifier(bundle)
    if manifest.exported:
        raise MirnetError(f"{bundle} is an export already.")
    # A GPU rounds convolutions to TF32, which is too coarse for the answers that the export is held to.
    with writing_bundle(out, bundle, lambda earlier: earlier.exported, force) as folder, only_cpu():
        shutil.copytree(bundle / COLOUR, folder / COLOUR, copy_function=shutil.copyfile)
        familiarity = load_familiarity(bundle)
        write_json(folder / FAMILIARITY / FILE_NAME, familiarity.model_dump())
        _export_segmenter(bundle / SEGMENTER, folder / SEGMENTER)
        difference = _export_classifiers(Models(bundle, manifest.runs), manifest, folder, bool(familiarity.gaussians))
        if not difference <= TOLERANCE:
            raise MirnetError(f"Under onnxruntime, probabilities differ by {difference:.2g}. Nothing was written.")
        seal(folder, manifest.model_copy(update={"exported": True, "format": FORMAT}))
    return difference


def _export_segmenter(source: Path, folder: Path) -> None:
    card = SegmenterCard.load(source)
    card.save(folder)
    if card.settings.model != "none":
        network = OnBytes(load_network(source))
        pictures = np.zeros((2, 96, 128, 3), np.uint8)
        to_onnx(network, {"pictures": pictures}, ["logits", "likeness"], free_axes=3).save(folder / EXPORTED)


def _export_classifiers(models: Models, manifest: Manifest, folder: Path, with_features: bool) -> float:
    drawn = [draw_photo(seed=0, index=index, size=256) for index in range(3)]
    crops = np.stack([mask_crop(each.photo, each.mask, manifest.crop) for each in drawn])
    expected = models.predict(crops)[0]
    inputs = {"crops": crops[:2], "colours": colour_statistics(crops[:2])}
    try:
        program = to_onnx(AllRuns(models), inputs, ["probabilities", "features"], free_axes=1)
    except torch.onnx.OnnxExporterError as error:  # as for Faster R-CNN, whose boxes vary in number
        raise MirnetError("torch cannot write this model's network as ONNX. Use the bundle as it is.") from error
    if with_features:
        program.save(folder / WITH_FEATURES)
    program.model.graph.outputs.pop()  # programs that run classifier.onnx themselves expect one output
    program.save(folder / CLASSIFIER)
    write_json(folder / DECIDER, models.postprocessor.model_dump(mode="json"))
    return float(np.abs(ExportedClassifiers(folder).predict(crops)[0] - expected).max())


def to_onnx(
    network: nn.Module, inputs: dict[str, np.ndarray], outputs: list[str], free_axes: int
) -> torch.onnx.ONNXProgram:
    """Trace the network as an ONNX graph, in which the first `free_axes` of each input may have any length."""
    import_onnxruntime()  # before the exporter can
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            network.to("cpu", memory_format=torch.contiguous_format).eval(),  # type: ignore[call-overload]
            tuple(map(torch.from_numpy, inputs.values())),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=[dict.fromkeys(range(free_axes), Dim.DYNAMIC) for _ in inputs],
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():  # the exporter notes the paths of this machine's source files
        node.metadata_props.clear()
    return program
