"""What the page of `mirnet serve` asks of its server: the findings for one photo at a time. No upload is kept."""

import re
from base64 import b64decode
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from mirnet_core.imaging.advice import ADVICE, advice_for
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.io import UnreadablePhoto, further_frames, read_photo
from mirnet_core.imaging.sheets import heat_overlay, overlay
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.predict import write_csv
from mirnet_core.inference.predictor import Prediction, Predictor, note_for
from mirnet_core.labels.schema import Schema
from mirnet_core.web.chinese import ADVICE_IN_CHINESE, file_problem_in_chinese
from mirnet_core.web.local import MAX_UPLOAD_MB, serving, wait_for_ctrl_c
from mirnet_core.web.rendering import render

BLANK = 0.4  # an occlusion map that peaks below this hardly tints its crop


def serve(bundle: Path, port: int) -> None:
    page = PredictionPage(Predictor.load(bundle), Manifest.read(bundle))
    with page.serving(port) as opened:
        wait_for_ctrl_c(opened)
    page.turn.acquire()  # Python's exit would abort if torch were at work in another thread


class PredictionPage:
    """The server's side of the prediction page. The browser holds the results, so nothing is kept here."""

    def __init__(self, predictor: Predictor, manifest: Manifest) -> None:
        self._predictor, self._manifest = predictor, manifest
        self._note = note_for(manifest.synthetic)
        self.turn = Lock()  # several windows may ask at once

    def serving(self, port: int) -> AbstractContextManager[int]:
        values = {"note": self._note, "synthetic": self._manifest.synthetic, "megabytes": MAX_UPLOAD_MB}
        return serving(render("predict.html", self._predictor.target, **values), [self.findings], port)

    def findings(self, name: str, content: str) -> dict[str, str]:
        """For a file in base64: its findings as HTML, and the header and its row of the table that `predict` writes."""
        try:
            photo, frames = self._read(name, b64decode(content))
        except UnreadablePhoto as error:
            photo, result = None, Prediction(status="unreadable", warnings=(error.reason,))
        else:
            assert photo is not None
            with self.turn:
                result = self._predictor.predict(photo, explain=True)
            if frames:
                result = replace(result, warnings=(*result.warnings, frames))
        header = self._table([])
        return {
            "html": findings_html(result, photo, self._manifest.label_schema, self._predictor.target),
            "header": header,
            "row": self._table([(Path(name), result)]).removeprefix(header),
        }

    def _read(self, name: str, content: bytes) -> tuple[Photo, str]:
        """The photo, and the warning if its file holds several. The file is on disk only while it is read."""
        suffix = re.sub(r"\W", "", Path(name).suffix)[:8]
        with TemporaryDirectory() as folder:
            path = Path(folder, f"upload.{suffix}")
            path.write_bytes(content)
            return read_photo(path, self._manifest.max_side), further_frames(path)

    def _table(self, rows: list[tuple[Path, Prediction]]) -> str:
        with TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            write_csv(path, self._predictor.labels, rows, self._note)
            return path.read_bytes().decode()


def findings_html(result: Prediction, photo: Photo | None, schema: Schema, target: str | None) -> str:
    """One prediction as HTML. Its pictures are part of the text, so that none is written to disk."""
    sentences = [warning for warning in result.warnings if warning not in ADVICE]
    under_half = _groups_under_half(result, schema) - set(result.uncertain)
    return render(
        "findings.html",
        target,
        result=result,
        photo=photo,
        schema=schema,
        all_advice=advice_for(result.status, result.warnings),  # in words for a tongue, as `say` takes them
        chinese=ADVICE_IN_CHINESE,
        file_problems=[(sentence, file_problem_in_chinese(sentence)) for sentence in sentences],
        under_half=under_half,
        # These show the probability of each grade. Where a poor photo causes the doubt, no figure means anything.
        close_calls=under_half if result.advice else under_half | set(result.uncertain),
        blank=[label for label, heat in result.evidence.items() if heat.max() < BLANK],
        overlay=overlay,
        heat_overlay=heat_overlay,
    )


def _groups_under_half(result: Prediction, schema: Schema) -> set[str]:
    """The groups that have a finding whose probability is under 50%."""
    weak = {label for label, found in result.labels.items() if found and result.probabilities[label] < 0.5}
    return {key for key, group in schema.groups.items() if any(f"{key}.{label}" in weak for label in group.labels)}
