"""The commands that put a finished bundle to use, beside `predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mirnet_core.errors import MirnetError, require_extra

Model = Annotated[Path, typer.Argument(help="A bundle, such as a study's models/bundle.")]


def evaluate(
    model: Model,
    data: Annotated[Path, typer.Argument(help="A folder of photos with labels, in any form that `init` reads.")],
    out: Annotated[Path | None, typer.Option(help="Also write every figure to this JSON file.")] = None,
) -> None:
    """Score a finished model on a new labelled batch."""
    from mirnet_core.files import write_json
    from mirnet_core.inference.new_batch import score_batch
    from mirnet_core.progress import warn

    if out and (out.suffix.lower() != ".json" or out.is_dir()):
        raise MirnetError(f"--out {out}: give a file name that ends in .json.")
    card = score_batch(model, data.expanduser().resolve())
    print(f"{card['understood']}\n\n{_table(card)}\n{card['note']}")
    for problem in card["problems"]:
        warn(problem)
    if card["differences"]:
        warn(f"These photos differ from the training photos: {'; '.join(card['differences'])}.")
    if out:
        write_json(out, card)


def export(
    model: Model,
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("onnx"),
) -> None:
    """Write the segmenter and the classifiers as ONNX, with their settings."""
    from mirnet_core.inference.export import export

    difference = export(model, out)
    print(f"Wrote {out}. Under onnxruntime, probabilities on three drawn tongues differ by at most {difference:.1g}.")


def serve(
    model: Model = Path("models/bundle"),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The page is served on 127.0.0.1 alone.")] = 7860,
) -> None:
    """Try a model in the browser. For research, not diagnosis."""
    require_extra("serve", "gradio")
    from mirnet_core.inference.web.server import serve

    serve(model, port)


def _table(card: dict[str, Any]) -> str:
    import pandas as pd

    bounds = {name: "{low:.3f}–{high:.3f}".format(**ends) for name, ends in card["intervals"].items()}
    columns = {"model": card["figures"], "95% interval": bounds}
    columns |= {f"{name} (baseline)": baseline["figures"] for name, baseline in card["baselines"].items()}
    table = pd.DataFrame(columns).loc[[name for name in card["figures"] if name in bounds]]
    counts = (
        f"{card['photos']:,} {'synthetic ' * card['synthetic']}photos, {card['labelled']:,} with labels, "
        f"{card['refused']:,} refused; {card['figures']['rule_violations']} rules broken."
    )
    return f"{table.to_string(float_format='{:.3f}'.format)}\n{counts}"
