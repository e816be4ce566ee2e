"""The commands that put a finished bundle to use."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from mirnet_core.cli.flags import Encoding, Force, Ignore, LabelMap, ReadAs, Tongue, Unknown, hints
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.advice import Advice

LOW_USABLE_SHARE = 0.5

Model = Annotated[Path, typer.Argument(help="A bundle, such as a study's models/bundle.")]
ModelOrAuto = Annotated[Path, typer.Argument(help="A bundle, or auto for the models that draft masks untrained.")]
Photos = Annotated[list[Path], typer.Argument(help="Photos, or folders to search for them.")]
AutoPrompt = Annotated[list[str] | None, typer.Option(help="With auto: what to find, if not a tongue.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The page is served on 127.0.0.1 alone.")]


def predict(
    model: Model,
    photos: Photos,
    out: Annotated[Path, typer.Option(help="The table to write: FILE.csv or FILE.jsonl.")],
    masks: Annotated[Path | None, typer.Option(help="Also write each mask to this folder, as STEM.png.")] = None,
    explain: Annotated[Path | None, typer.Option(help="Also draw in this folder where the model looked.")] = None,
    force: Force = False,
) -> None:
    """Label photos with a trained model. For research, not diagnosis."""
    from mirnet_core.inference.predict import predict_files

    summary = predict_files(model, photos, out, masks, explain, force)
    print(f"Wrote {out}: {_by_status(summary.statuses)}.\n{summary.note}")
    _print_advice(summary.advice)
    if not summary.answers:
        return
    share = summary.usable / summary.answers
    print(f"{summary.usable:,} of {summary.answers:,} answers ({share:.0%}) are usable: given, and not uncertain.")
    if share < LOW_USABLE_SHARE:
        print(
            "If these photos are from another camera than the training photos, fit the model to 30 or more of them:\n"
            "  mirnet adapt BUNDLE PHOTOS --out NEW_BUNDLE"
        )


def segment(
    model: ModelOrAuto,
    photos: Photos,
    out: Annotated[Path, typer.Option(help="The folder for masks/STEM.png and crops/STEM.png.")],
    size: Annotated[
        int | None, typer.Option(min=16, max=1024, help="A crop's side. Default: the bundle's, or 512.")
    ] = None,
    prompt: AutoPrompt = None,
    force: Force = False,
) -> None:
    """Write each photo's mask and its corrected crop, without labels."""
    from mirnet_core.inference.segment import segment_files

    counts = segment_files(model, photos, out, size, prompt or (), force)
    print(f"Wrote {out}: {_by_status(counts)}.")


def measure(
    model: ModelOrAuto,
    photos: Photos,
    out: Annotated[Path, typer.Option(help="The table to write: FILE.csv.")],
    prompt: AutoPrompt = None,
    force: Force = False,
) -> None:
    """Measure each tongue's colour, coating, shape and texture. For research, not diagnosis."""
    from mirnet_core.inference.measure import measure_files

    counts, charts, advice = measure_files(model, photos, out, force, prompt or ())
    corrected = f"{charts or 'None'} {'was' if charts < 2 else 'were'} corrected by a colour chart"
    print(f"Wrote {out}: {_by_status(counts)}. {corrected}.")
    _print_advice(advice)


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
    encoding: Encoding = None,
    force: Force = False,
) -> None:
    """Score a finished model, or another system's predictions, on a labelled batch."""
    from mirnet_core.inference.evaluate import evaluate_files
    from mirnet_core.progress import warn
    from mirnet_core.report.text import raters_table, scores_table

    if not data and (not predictions or (model / "bundle.json").is_file()):
        raise MirnetError("Give a bundle and a folder of labelled photos, or --predictions FILE.csv and such a folder.")
    report = report or (out.with_suffix(".html") if out and out.name else Path("evaluation.html"))
    card = evaluate_files(
        (data or model).expanduser().resolve(),
        model if data else None,
        predictions.expanduser().resolve() if predictions else None,
        hints(ignore, tongue, unknown, read_as, encoding=encoding),
        label_map and label_map.expanduser(),
        out=out,
        report=report,
        force=force,
    )
    parts = ["\n".join([card["understood"], *card["guesses_and_omissions"]])]
    parts += [scores_table(card, "model" if data else "predictions")]
    parts += [raters_table(card["raters"])] if "raters" in card else []
    print("\n\n".join([*parts, f"{card['note']} The report is {report}."]))
    for line in [*card["problems"], *card["warnings"]]:
        warn(line)


def adapt(
    model: Model,
    photos: Annotated[list[Path], typer.Argument(help="30 or more photos from one camera, or folders of them.")],
    out: Annotated[Path, typer.Option(help="A new folder for the adapted bundle.")],
    labels: Annotated[
        Path | None, typer.Option(help="A table with the labels of some of these photos, to recalibrate and score on.")
    ] = None,
    label_map: LabelMap = None,
    encoding: Encoding = None,
    force: Force = False,
) -> None:
    """Fit a bundle to another camera, from its photos. It needs no labels and no training."""
    from mirnet_core.inference.adapting import adapt
    from mirnet_core.inference.recalibration import LabelSheet

    if (label_map or encoding) and not labels:
        raise MirnetError("--label-map and --encoding have no effect without --labels.")
    sheet = LabelSheet(labels, label_map, encoding or "") if labels else None
    adaptation = adapt(model, photos, out, sheet, force)
    print(f"Wrote {out}.", *adaptation.lines(), sep="\n")


def export(
    model: Model,
    out: Annotated[Path, typer.Option(help="A new or empty folder, or an earlier export.")] = Path("onnx"),
    force: Force = False,
) -> None:
    """Write the segmenter and the classifiers as ONNX, with their settings."""
    from mirnet_core.inference.export import export

    difference = export(model, out, force)
    print(f"Wrote {out}. Under onnxruntime, probabilities on three drawn tongues differ by at most {difference:.1g}.")


def serve(model: Model = Path("models/bundle"), port: Port = 7860) -> None:
    """Try a model in the browser. For research, not diagnosis."""
    from mirnet_core.web.server import serve

    serve(model, port)


def _print_advice(photos: Counter[Advice]) -> None:
    for advice, count in photos.most_common():
        print(f"{count:,} photo{'s' if count > 1 else ''}: {advice.problem} {advice.remedy}")


def _by_status(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items())
