"""From a text file's bytes to its text."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection
from contextlib import suppress

# What Windows saves in China, Taiwan, Korea, Japan, Thailand and Europe.
CODE_PAGES = ("gb18030", "big5hkscs", "cp949", "cp932", "cp874", "cp1252", "cp1250", "cp1251")
# A drafted layout names its encoding. Those of earlier releases did not, and meant one of these.
_UNNAMED = ("gb18030", "cp1252")


def decode_text(data: bytes, encoding: str = "") -> str | None:
    """The text, or None if it is none. `encoding` counts only if the bytes are not Unicode, as after saving again."""
    with suppress(ValueError, StopIteration):
        return data.decode(unicode_form(data) or encoding or next(iter(likely_encodings(data, _UNNAMED))))
    return None


def unicode_form(data: bytes) -> str:
    """The codec of UTF-8 or UTF-16, which bytes show beyond doubt. Empty for any other encoding."""
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" in data[:2]:
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8-sig" if data.decode(errors="ignore").encode() == data else ""


def likely_encodings(data: bytes, among: Collection[str] = CODE_PAGES) -> dict[str, float]:
    """The encodings that fit, each with the detector's confidence, the likeliest first."""
    import chardet  # slow to import

    # A table repeats a few words among many numbers, which would drown them.
    words = [word for word in dict.fromkeys(re.findall(rb"[^\x00-\x3f]+", data)) if not word.isascii()]
    row = b",".join([b"", *words, b""])
    found = chardet.detect_all(row, ignore_threshold=True, include_encodings=among, compat_names=False)
    return {each["encoding"]: each["confidence"] for each in found if each["encoding"]}
