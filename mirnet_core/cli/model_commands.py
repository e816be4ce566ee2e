"""The commands that put a finished bundle to use."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mirnet_core.cli.flags import Force, Ignore, LabelMap, ReadAs, Tongue, Unknown, hints
from mirnet_core.errors import MirnetError, first_few, require_extra

if TYPE_CHECKING:
    from mirnet_core.inference.predictor import Prediction
    from mirnet_core.segmentation.segmenter import Segmenter


Model = Annotated[Path, typer.Argument(help="A bundle, such as a study's models/bundle.")]
ModelOrAuto = Annotated[Path, typer.Argument(help="A bundle, or auto for the models that draft masks untrained.")]
_DOCUMENTS = {".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".txt", ".md", ".yaml", ".xml", ".html"}  # hold no photo


def predict(
    model: Model,
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders to search for them.")],
    out: Annotated[Path, typer.Option(help="The table to write: FILE.csv or FILE.jsonl.")],
    masks: Annotated[Path | None, typer.Option(help="Also write each mask to this folder, as STEM.png.")] = None,
    explain: Annotated[Path | None, typer.Option(help="Also draw in this folder where the model looked.")] = None,
    force: Force = False,
) -> None:
    """Label photos with a trained model. For research, not diagnosis."""
    from mirnet_core.files import replacing
    from mirnet_core.inference.outputs import (
        WRITERS,
        check_outputs,
        save_mask,
        save_occlusion_maps,
        without_own_pictures,
    )
    from mirnet_core.inference.overwriting import protect
    from mirnet_core.inference.predictor import Predictor, note_for
    from mirnet_core.progress import progress

    if out.suffix.lower() not in WRITERS or out.is_dir():
        raise MirnetError(f"--out {out}: give a file name that ends in .csv or .jsonl.")
    protect("--out", [out], force)
    files = without_own_pictures(_list_photos(photos), [masks, explain])
    for option, folder in (("--masks", masks), ("--explain", explain)):
        if folder:
            check_outputs(files, folder, option, force, maps=option == "--explain")
    if masks and explain and masks.resolve() == explain.resolve():
        raise MirnetError("--masks and --explain both write STEM.png. Give each its own folder.")

    predictor = Predictor.load(model)
    note = note_for(predictor.synthetic)
    counts: Counter[str] = Counter()

    def rows() -> Iterator[tuple[Path, "Prediction"]]:
        results = predictor.predict_many(files, explain=bool(explain))
        for file, result in zip(files, progress(results, "predict", len(files)), strict=True):
            counts[result.status] += 1
            if masks and result.mask is not None:
                save_mask(result.mask, file, masks)
            if explain and result.evidence:
                save_occlusion_maps(result, file, explain)
            yield file, result

    with replacing(out) as partial:
        WRITERS[out.suffix.lower()](partial, predictor.labels, rows(), note)
    print(f"Wrote {out}: {', '.join(f'{count} {status}' for status, count in counts.items())}.\n{note}")


def segment(
    model: ModelOrAuto,
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders to search for them.")],
    out: Annotated[Path, typer.Option(help="The folder for masks/STEM.png and crops/STEM.png.")],
    size: Annotated[
        int | None, typer.Option(min=16, max=1024, help="A crop's side. Default: the bundle's, or 512.")
    ] = None,
    prompt: Annotated[list[str] | None, typer.Option(help="With auto: what to find, if not a tongue.")] = None,
    force: Force = False,
) -> None:
    """Write each photo's mask and its corrected crop, without labels."""
    from mirnet_core.inference.segment import plan_outputs, segment_untrained, segment_with_bundle

    files = plan_outputs(_list_photos(photos), out, force)
    if str(model) == "auto":
        statuses = segment_untrained(_auto_segmenter(prompt), files, out, size)
    elif prompt:
        raise MirnetError("--prompt has no effect with a bundle. Give auto as the model.")
    else:
        statuses = segment_with_bundle(model, files, out, size)
    print(f"Wrote {out}: {', '.join(f'{len(paths)} {status}' for status, paths in statuses.items() if paths)}.")


def measure(
    model: ModelOrAuto,
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders to search for them.")],
    out: Annotated[Path, typer.Option(help="The table to write: FILE.csv.")],
    force: Force = False,
) -> None:
    """Measure each tongue's colour, coating, shape and texture. For research, not diagnosis."""
    from mirnet_core.files import replacing
    from mirnet_core.inference.measure import measure_untrained, measure_with_bundle, write_measurements
    from mirnet_core.inference.overwriting import protect

    if out.suffix.lower() != ".csv" or out.is_dir():
        raise MirnetError(f"--out {out}: give a file name that ends in .csv.")
    protect("--out", [out], force)
    files = _list_photos(photos)
    with replacing(out) as partial:
        rows = (
            measure_untrained(_auto_segmenter(), files) if str(model) == "auto" else measure_with_bundle(model, files)
        )
        counts = write_measurements(partial, files, rows)
    charts = counts.pop("chart", 0)
    statuses = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(f"Wrote {out}: {statuses}. {charts or 'None'} {'was' if charts < 2 else 'were'} corrected by a colour chart.")


def evaluate(
    model: Annotated[Path, typer.Argument(help="A bundle. With --predictions, it may be left out.")],
    data: Annotated[
        Path | None, typer.Argument(help="A folder of photos with labels, in any form that `init` reads.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write every figure to this JSON file.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="A table of another system's answers, to score alone or beside the bundle.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="The HTML report. Default: named after --out, or evaluation.html.")
    ] = None,
    label_map: LabelMap = None,
    ignore: Ignore = None,
    tongue: Tongue = None,
    unknown: Unknown = None,
    read_as: ReadAs = None,
    force: Force = False,
) -> None:
    """Score a finished model, or another system's predictions, on a labelled batch."""
    from mirnet_core.files import write_json
    from mirnet_core.inference.evaluate import ReportFiles, evaluate_batch
    from mirnet_core.inference.overwriting import protect
    from mirnet_core.progress import warn
    from mirnet_core.report.text import raters_table, scores_table

    if not data and (not predictions or (model / "bundle.json").is_file()):
        raise MirnetError("Give a bundle and a folder of labelled photos, or --predictions FILE.csv and such a folder.")
    report = report or (out.with_suffix(".html") if out and out.name else Path("evaluation.html"))
    for option, file, suffix in (("--out", out, ".json"), ("--report", report, ".html")):
        if file and (file.suffix.lower() != suffix or file.is_dir()):
            raise MirnetError(f"{option} {file}: give a file name that ends in {suffix}.")
        protect(option, [file] if file else [], force)
    files = ReportFiles(report, force)
    batch = evaluate_batch(
        (data or model).expanduser().resolve(),
        model if data else None,
        predictions.expanduser().resolve() if predictions else None,
        hints(ignore, tongue, unknown, read_as),
        label_map and label_map.expanduser(),
    )
    card = batch.card
    if out:
        write_json(out, card)
    files.write(batch)
    parts = ["\n".join([card["understood"], *card["guesses_and_omissions"]])]
    parts += [scores_table(card, "model" if data else "predictions")]
    parts += [raters_table(card["raters"])] if "raters" in card else []
    print("\n\n".join([*parts, f"{card['note']} The report is {report}."]))
    for line in [*card["problems"], *card["warnings"]]:
        warn(line)


def export(
    model: Model,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an earlier export.")] = Path("onnx"),
    force: Force = False,
) -> None:
    """Write the segmenter and the classifiers as ONNX, with their settings."""
    from mirnet_core.inference.export import export

    difference = export(model, out, force)
    print(f"Wrote {out}. Under onnxruntime, probabilities on three drawn tongues differ by at most {difference:.1g}.")


def serve(
    model: Model = Path("models/bundle"),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The page is served on 127.0.0.1 alone.")] = 7860,
) -> None:
    """Try a model in the browser. For research, not diagnosis."""
    require_extra("serve", "gradio")
    from mirnet_core.web.server import serve

    serve(model, port)


def _auto_segmenter(prompts: list[str] | None = None) -> "Segmenter":
    from mirnet_core.segmentation.settings import AutomaskSettings

    settings = AutomaskSettings.parse({"prompts": prompts, "lookalikes": ()} if prompts else {}, "--prompt")
    print(f"{settings.detector} and {settings.sam} draw these masks. They are downloaded once, about 770 MB.")
    from mirnet_core.segmentation.automask import AutoSegmenter  # imports torch

    return AutoSegmenter.load(settings)


def _list_photos(paths: list[Path]) -> list[Path]:
    """Images in a format that is not read are listed too, so that each gets a row that says so."""
    from mirnet_core.imaging.io import OTHER_IMAGE_SUFFIXES, PHOTO_SUFFIXES, find_files, further_frames
    from mirnet_core.progress import warn

    images = PHOTO_SUFFIXES | OTHER_IMAGE_SUFFIXES
    files: dict[Path, None] = {}
    left_out: list[Path] = []
    for path in paths:
        if not path.exists():
            raise MirnetError(f"{path}: no such file or folder.")
        every = find_files(path) if path.is_dir() else [path]
        found = [file for file in every if file == path or file.suffix.lower() in images]
        left_out += [file for file in every if file != path and file.suffix.lower() not in images | _DOCUMENTS]
        if not found:
            raise MirnetError(f"{path}: no JPEG, PNG, BMP, TIFF, WebP or HEIC photo in this folder.")
        files |= dict.fromkeys(found)
    if left_out:
        warn(f"{first_few(left_out)}: left out, since the name does not end as a photo's does.")
    if others := [file for file in files if file.suffix.lower() in OTHER_IMAGE_SUFFIXES]:
        warn(f"{first_few(others)}: not in a format that is read. Save as JPEG or PNG.")
    for file in files:
        if frames := further_frames(file):
            warn(f"{file}: {frames}")
    return list(files)
