"""From a built wheel, away from the checkout, on a task that is not tongues."""

import re
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mirnet_core.datasets.pack import MaskPack
from tests.studies import TINY, Study
from tools.sync import ROOT

SCHEMA = "groups:\n  fruit: {exclusive: true, labels: [lime, plum]}\n  damage: [bruise, rot]\n"
LAYOUT = "photos: crate\ntables: sheet.csv\ncolumns: {photo: tag}\nlabels: {fruit: kind, damage.bruise: soft}\n"
LAYOUT += "covariates: [picked]\n"


@dataclass(frozen=True)
class InstalledStudy(Study):
    programs: Path

    @property
    def environment(self):
        own = {key: value for key, value in super().environment.items() if key != "PYTHONPATH"}
        return own | {"PATH": f"{self.programs}:{own['PATH']}"}


def install_wheel(folder):
    """Into an environment of its own, which borrows the libraries of this one but not its editable MIRNet."""
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    venv.create(folder / "venv")
    install = ["--python", folder / "venv/bin/python", "install", "--no-deps", "--no-index", "--no-compile"]
    install += folder.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "venv/bin"


def write_fruit(folder):
    (folder / "crate").mkdir(parents=True)
    random, rows = np.random.default_rng(0), ["tag,kind,soft,picked"]
    for number in range(90):
        lime, soft = number % 2, number % 3 == 0
        pixels = random.integers(60, size=(40, 40, 3)) + ((40, 180, 40) if lime else (120, 30, 130))
        pixels[10:30, 10:30] //= 1 + 3 * soft
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"crate/{number}.png")
        rows.append(f"{number},{'lime' if lime else 'plum'},{int(soft)},2024-05-{1 + number % 30:02}")
    for name, text in {"sheet.csv": "\n".join(rows), "schema.yaml": SCHEMA, "layout.yaml": LAYOUT}.items():
        (folder / name).write_text(text)


@pytest.mark.long
def test_the_wheel_runs_another_task_from_whole_photos_to_a_report(tmp_path):
    programs = install_wheel(tmp_path)
    write_fruit(tmp_path / "fruit")
    outside = InstalledStudy(tmp_path, programs)
    code = "import mirnet_core; print(mirnet_core.__file__)"
    assert str(tmp_path) in outside.run("python", "-c", code, fork=False)
    outside.run("mirnet", "init", "study", "--data", "fruit", "--whole-photos", "--recipe", TINY, fork=False)

    study = InstalledStudy(tmp_path / "study", programs)
    study.set(head={"kind": "graph"}, train={"epochs": 15}, specialists={"count": 0})
    for folder in ("mirnet_core", "stages"):
        own = {name: content for name, content in Study(ROOT).files(folder).items() if "__pycache__" not in name}
        assert study.files(folder) == own
    said = study.run("dvc", "repro")
    assert study.json("metrics/test.json")["macro_f1"] > 0.9
    assert study.json("metrics/detail/test.json")["labels"]["damage.rot"]["f1"] is None

    masks = MaskPack(study.root / "data/masks.zip")
    assert all(masks[row].all() for row in range(60))
    written = [path for path in (study.root / "metrics").rglob("*") if path.suffix in (".html", ".csv", ".svg", ".txt")]
    texts = {path.name: path.read_text(encoding="utf-8") for path in written} | {"output": said}
    assert "report.html" in texts
    assert not [name for name, text in texts.items() if re.search(r"(?i)\btongue|舌", text)]
    table_1 = pd.read_csv(study.root / "metrics/tables/characteristics.csv", index_col=0)
    assert table_1.loc["picked", "Test"] == "2024-05"

    study.run("mirnet", "predict", study.bundle, tmp_path / "fruit", "--out", "answers.csv")
    answers, sheet = pd.read_csv(study.root / "answers.csv"), pd.read_csv(tmp_path / "fruit/sheet.csv")
    sheet = sheet.set_index("tag").loc[[int(Path(photo).stem) for photo in answers["photo"]]]
    assert answers[["picked", "kind.true"]].to_numpy().tolist() == sheet[["picked", "kind"]].to_numpy().tolist()
    assert set(answers["status"]) == {"ok"}
