"""Commands, and DVC under them, run in the test's own process. That is quick, and lets a test stop them anywhere."""

import io
from contextlib import chdir, redirect_stdout
from copy import deepcopy
from functools import cache
from warnings import catch_warnings

from dvc.cli import main  # here, since DVC's log keeps the streams that it finds, and CliRunner closes its own
from typer.testing import CliRunner

from mirnet_core import settings
from mirnet_core.cli import study_commands
from mirnet_core.cli.main import app
from mirnet_core.errors import MirnetError
from mirnet_core.study import study
from tests.datasets.folders import write_files, write_photos

_parse_once = cache(settings.parse_yaml)


def mirnet(*arguments, typed=None):
    return CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False).output


def dvc(own, *arguments):
    with chdir(own.root), redirect_stdout(io.StringIO()) as output, catch_warnings(action="ignore"):
        if main(list(arguments)):
            raise MirnetError(f"dvc {arguments[0]} failed.")
    return output.getvalue()


def write_batch(folder, numbers, cracked=(), table="labels.csv", rows=None):
    for number in numbers:
        write_photos(folder, [f"photos/{number}.jpg"], start=number)
    write_files(folder, {table: [["photo", "crack"], *([f"{n}.jpg", int(n in cracked)] for n in rows or numbers)]})
    return folder


def quicken(patch):
    few = {name: path for name, path in study._pipeline_files().items() if name.startswith("stages/s")}
    patch.setattr(study, "_pipeline_files", lambda: few)
    patch.setattr(settings, "parse_yaml", lambda *arguments: deepcopy(_parse_once(*arguments)))
    patch.setattr(study.Study, "dvc", dvc)
    patch.setattr(study_commands, "_print_outlook", lambda study: None)
