"""The command that picks the photos to label next."""

from pathlib import Path
from typing import Annotated

import typer


def suggest(
    count: Annotated[int, typer.Option(min=1, help="How many photos you are willing to label.")],
    out: Annotated[Path, typer.Option(help="A new or empty folder, for the photos and labels.csv.")],
) -> None:
    """Pick the unlabelled photos that would teach this study's model most."""
    from mirnet_core.study import suggesting
    from mirnet_core.study.study import Study

    done = suggesting.suggest(Study.find(), count, out.expanduser())
    why = "doubt, rarity and variety" if done.by_model else "variety alone, since no photo has a label yet"
    print(f"{done.photos:,} photos are in {out / 'photos'}, picked for {why}. They will never be test photos.")
    if done.photos < count:
        print("No other subject has an unlabelled photo that has not been suggested.")
    print(f"Fill in {out / 'labels.csv'} as you did your own sheet. Next: mirnet add {done.source} {out} --append")
