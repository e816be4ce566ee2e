"""A study and the installed MIRNet are of one version, and a study never goes back."""

import subprocess
import sys

import pytest

from mirnet_core import MirnetError, __version__
from mirnet_core.files import read_json, write_json
from tests.cli.clinic import mirnet
from tests.datasets.folders import snapshot
from tests.release.test_stored import unpack

CHANGING = ["use cpu", "add first ../first", "ablate mirnet", "reproduce mirnet", "review"]


def test_a_study_records_the_version_that_the_command_shows(clinic):
    assert mirnet("--version") == f"mirnet {__version__}\n"
    assert read_json(clinic.root / ".mirnet.json")["version"] == __version__


@pytest.mark.parametrize("marker", [{"format": 1}, {"format": 2, "version": "0.1.9"}])
def test_an_older_study_can_be_checked_but_not_changed_or_run_until_it_is_updated(clinic, marker):
    write_json(clinic.root / ".mirnet.json", marker)
    before = snapshot(clinic.root)
    for command in CHANGING:
        with pytest.raises(MirnetError, match="Run `mirnet update` first"):
            mirnet(*command.split())
    assert "The layout is" in mirnet("check", "data/raw/first")
    assert snapshot(clinic.root) == before
    mirnet("update")
    assert "params.yaml now follows" in mirnet("use", "small")


@pytest.mark.parametrize("marker", [{"format": 2, "version": "0.10.0"}, {"format": 3, "version": "1.0.0"}])
def test_a_newer_study_is_not_taken_back_even_by_force(clinic, marker):
    write_json(clinic.root / ".mirnet.json", marker)
    before = snapshot(clinic.root)
    for command in ("update --force", *CHANGING):
        with pytest.raises(MirnetError, match="Install a newer MIRNet"):
            mirnet(*command.split())
    assert snapshot(clinic.root) == before


def test_the_last_release_refuses_a_new_study(clinic, tmp_path):
    release = unpack(tmp_path / "release", "dd52fc0") / "study"  # which holds that release's code
    code = "import sys; sys.path.insert(0, sys.argv.pop(1)); from mirnet_core.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, release, "update"], capture_output=True, text=True, check=False)
    assert (done.returncode, "a newer MIRNet made this study" in done.stderr) == (1, True)
