"""The command that fits a bundle to another camera."""

from pathlib import Path
from typing import Annotated

import typer

from mirnet_core.cli.flags import Encoding, Force, LabelMap
from mirnet_core.cli.model_commands import Model
from mirnet_core.errors import MirnetError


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
