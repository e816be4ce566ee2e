import shutil

import pytest

from mirnet_core.study.study import Study
from tests.cli.clinic import mirnet, quicken, write_batch


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """A folder with the photos 1 to 4 in first/, and a study of them, whose pipeline is cut to a few files."""
    folder = tmp_path_factory.mktemp("started")
    with pytest.MonkeyPatch.context() as patch:
        quicken(patch)
        mirnet("init", folder / "study", "--data", write_batch(folder / "first", [1, 2, 3, 4], cracked=[1]))
    return folder


@pytest.fixture
def clinic(started, tmp_path, monkeypatch):
    """A copy of that study, as the working directory."""
    quicken(monkeypatch)
    shutil.copytree(started, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path / "study")
    return Study(tmp_path / "study")
