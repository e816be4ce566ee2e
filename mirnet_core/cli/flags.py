"""The flags that commands share: how a folder and its labels are read, and --force."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from mirnet_core.autodetect.survey import Hints


class Reading(StrEnum):
    raters = "raters"
    classes = "classes"
    signs = "signs"
    one_is_yes = "1-is-yes"
    two_is_yes = "2-is-yes"


Force = Annotated[bool, typer.Option("--force", help="Replace files even if MIRNet did not write them.")]
LabelMap = Annotated[Path | None, typer.Option(help="A YAML file that pairs your labels with the bundle's.")]
Labels = Annotated[
    list[str] | None, typer.Option(help="The columns to predict, such as crack,colour. The others become covariates.")
]
Ignore = Annotated[list[str] | None, typer.Option(help="A file or folder within the data that is not to be read.")]
Tongue = Annotated[list[str] | None, typer.Option(help="A class of the shapes or masks that is the tongue.")]
Unknown = Annotated[list[str] | None, typer.Option(help="A cell that means unknown, such as -1.")]
Encoding = Annotated[
    str | None, typer.Option(help="The encoding of the text tables, such as gbk, big5 or cp949, if the guess is wrong.")
]
ReadAs = Annotated[
    list[Reading] | None,
    typer.Option(
        help="Tables are by different raters; folders or codes are classes; a photo's rows and folders are signs; "
        "or which of the codes 1 and 2 means yes."
    ),
]


def hints(
    ignore: Ignore, tongue: Tongue, unknown: Unknown, read_as: ReadAs, labels: Labels = None, encoding: Encoding = None
) -> "Hints":
    from mirnet_core.autodetect.survey import Hints

    lists = {"ignore": ignore, "tongue": tongue, "unknown": unknown, "read_as": read_as, "labels": labels}
    given: dict[str, Any] = {name: tuple(map(str, words or ())) for name, words in lists.items()}
    return Hints(**given, encoding=encoding or "")
