"""The encoding of a folder's text files: the detector's answer, printed as a guess, or a stop if it makes no sense."""

import re
from collections.abc import Sequence
from pathlib import Path

from mirnet_core.autodetect import words
from mirnet_core.autodetect.survey import Doubt, Hints, Survey
from mirnet_core.datasets.tables import MAX_BYTES
from mirnet_core.datasets.text import decode_text, likely_encodings, unicode_form


def encoding_of(paths: Sequence[Path], survey: Survey) -> str:
    """The encoding of the files that are not in UTF-8 or UTF-16. Empty if there is none."""
    data = _not_unicode(paths)
    return (survey.hints.encoding or next(iter(likely_encodings(data)), "")) if data else ""


def note_encoding(paths: Sequence[Path], encoding: str, survey: Survey, headings: Sequence[str] = ()) -> None:
    """Print the encoding of files that are used as a guess. No detector is sure of a few words."""
    survey.heeded |= {"--encoding"} if encoding else set()
    if not encoding or survey.hints.encoding:
        return
    data, said = _not_unicode(paths), f"{survey.name(paths[0])} is not in UTF-8"
    likely = likely_encodings(data)
    texts = {name: decode_text(data, name) or "" for name in likely}
    rivals = [name for name in likely if words.is_known_chinese(texts[name])]
    if not rivals and encoding == "gb18030":  # in which nearly any bytes are some text
        rivals = [name for name in likely if name != encoding and likely[name] > likely[encoding] / 10]
    if rivals and encoding not in rivals:
        readings = "; ".join(f"in {name} it says {_first_words(texts[name])}" for name in (encoding, *rivals))
        message = f"{said}, and its encoding is in doubt: {readings}. Give the right one with --encoding."
        raise Doubt(message, "encoding", Hints(encoding=encoding))
    shown = f"its headings are {', '.join(headings[:6])}"
    if shown.isascii():
        shown = f"{shown}, and " * bool(headings) + f"it says {_first_words(texts[encoding])}"
    survey.guess(f"{said}, so its encoding is taken as {encoding}: {shown}.", "encoding")


def _not_unicode(paths: Sequence[Path]) -> bytes:
    small = [path for path in paths[:200] if path.is_file() and path.stat().st_size <= MAX_BYTES]
    return b"\n".join(data for data in map(Path.read_bytes, small) if not unicode_form(data) and data[:2] != b"PK")


def _first_words(text: str) -> str:
    found = [word for word in dict.fromkeys(re.split(r"[\x00-\x3f]+", text)) if not word.isascii()]
    return ", ".join(found[:5])
