"""What a cell means, however it was typed."""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache

from mirnet_core.labels.table import NO, YES


def _meanings(**words: str) -> dict[str, str]:
    return {word: meaning for meaning, listed in words.items() for word in listed.split()}


YES_NO = dict.fromkeys(
    ["1", "yes", "y", "true", "t", "present", "positive", "是", "有", "真", "阳性", "√", "✓", "✔"], YES
)
YES_NO |= dict.fromkeys(["0", "no", "n", "false", "f", "absent", "negative", "否", "无", "假", "阴性", "×", "✗"], NO)
YES_NO |= {"checked": YES, "unchecked": NO}  # REDCap's checkboxes
YES_NO |= dict.fromkeys(["陽性", "あり", "はい", "있음", "예", "ja", "oui", "sí", "да"], YES)
YES_NO |= dict.fromkeys(["無", "陰性", "没有", "沒有", "なし", "いいえ", "없음", "아니오", "nein", "non", "нет"], NO)
LIST_SEPARATOR = r"[,;|，；、\n]"
SPLITS = _meanings(
    train="train training trainval 训练 训练集 訓練 訓練集",
    validation="val valid validate validation dev 验证 验证集 驗證 驗證集",
    test="test testing holdout 测试 测试集 測試 測試集",
)
_SEXES = _meanings(female="f female woman 女 女性", male="m male man 男 男性")
# Often "not assessed", but TonguExpert's NaN means "absent". A layout says which, under `unknown` or `values`.
PLACEHOLDERS = frozenset(
    {"na", "n/a", "#n/a", "n.a.", "<na>", "nan", "null", "\\n", "?", "_", "—", "/", ".", "unknown", "missing"}
)
PLACEHOLDERS |= {"unlabeled", "unlabelled", "未知", "不详", "缺失", "未标注", "不詳", "未標註", "__undefined__"}
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"\d+[-/年]\d+[-/月]\d+.*|\d+\.\d\d?\.\d+.*|(?:19|20)\d\d[-/年][01]?\d月?|(?:\d\d?[ -])?{_MONTH}[ -]\d[\d ,]+",
    re.I,
)


@lru_cache(maxsize=65536)
def plain(text: str) -> str:
    """The form in which names and values are compared: case, width, spaces and a number's spelling do not count."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip().casefold()
    if re.fullmatch(r"-?\d(\.\d+)?e\+\d\d?", text):  # as NumPy saves whole numbers
        text = f"{float(text):f}"
    if number := re.fullmatch(r"(-?)0*(\d+)(?:[.,]0+)?", text):
        return number[1] + number[2]
    return re.sub(r"[\s_-]+", "_", text)


def unpunctuated(answer: str) -> str:
    """An answer without the mark that ended it as a sentence: "pale." is "pale". A "?" says more, and stays."""
    return re.sub(r"(?<=\w)\s*[.。．!！,，;；、:：]+$", "", answer)


def bracketed(cell: str) -> str | None:
    """The inside of a list as Python, R, JSON or Label Studio writes one. None for any other cell."""
    found = re.fullmatch(r"""\{\s*["']choices["']:\s*\[(.*)\]\s*\}|\[(.*)\]|\{([^:]*)\}|c?\((["'].*|)\)""", cell, re.S)
    return found[found.lastindex or 0] if found else None


def items(cell: str, separator: str = "") -> list[str]:
    """The labels that a cell lists. `separator` is one beside the usual ones."""
    inside = bracketed(cell)
    if inside is not None and (quoted := re.findall(r""""(?:[^"\\]|\\.)*"|'[^']*'""", inside)):
        return [item for item in map(_unquoted, quoted) if item]
    if inside is not None and re.fullmatch(r"[\d\s]+", inside):  # NumPy prints no commas
        separator = " "
    pattern = f"{LIST_SEPARATOR}|{re.escape(separator)}" if separator else LIST_SEPARATOR
    return [item.strip() for item in re.split(pattern, cell if inside is None else inside) if item.strip()]


def checkbox_in(column: str) -> tuple[str, str] | None:
    """The field and the choice of a REDCap checkbox: `signs___1`, or `Signs (choice=Cracks)`."""
    found = re.fullmatch(r"(\w+?)___(\w+)", column) or re.fullmatch(r"(.+?)\s*\(choice='?(.+?)'?\)", column)
    return (found[1], found[2]) if found else None


def identifier(text: str) -> str:
    """A subject's id as written, or empty if the cell only says that it is unknown."""
    return "" if plain(text) in PLACEHOLDERS else re.sub(r"^(\d+)\.0+$", r"\1", text)


def subject_key(text: str) -> str:
    """The form in which subjects' ids are compared: P001, p-001 and P1 are one person."""
    joined = re.sub(r"(?<=[^\W\d_])[_.#]+(?=\d)|(?<=\d)_(?=[^\W\d_])", "", plain(text))
    return re.sub(r"(?<!\d)0+(?=\d)", "", joined)


def fold(text: str) -> str:
    """A fold's name without the word "fold". Empty for -1, which scripts give to the rows in no fold."""
    name = plain(re.sub(r"^k?fold_?", "", plain(identifier(text))))
    return "" if name == "-1" else name


def sex(text: str) -> str:
    return _SEXES.get(plain(text), plain(identifier(text)))


def age(text: str) -> str:
    """The age in years, or empty if the cell holds anything else, such as the band 5-9."""
    written = unicodedata.normalize("NFKC", text).strip().casefold()
    found = re.fullmatch(r"(\d*[.,]?\d+(?:e[+-]\d+)?)\.?\s*(?:[周週]?[岁歲]|歳|세|y|yo|yrs?|years?(?: old)?)?", written)
    if not found:
        return ""
    years = float(found[1].replace(",", "."))
    return f"{years:g}" if years < 150 else ""


def is_date(text: str) -> bool:
    """Whether a cell is a day or a month, in any usual order, with or without a time."""
    return bool(_DATE.fullmatch(text))


def _in_iso(cells: Collection[str]) -> dict[str, str]:
    """Each date as 2024-03-01. Where the year comes last, a day above 12 must show the column's order."""
    found = {cell: re.match(r"(\d+)\D(\d+)\D(\d+)", cell) for cell in cells if is_date(cell)}
    parts = {cell: tuple(map(int, match.groups())) for cell, match in found.items() if match}
    year_last = [numbers for numbers in parts.values() if numbers[2] > 999]
    day_first, month_first = (any(numbers[at] > 12 for numbers in year_last) for at in (0, 1))
    dates = {}
    for cell, (first, second, third) in parts.items():
        with suppress(ValueError):
            if first > 999:
                dates[cell] = date(first, second, third).isoformat()
            elif third > 999 and day_first != month_first:
                dates[cell] = (date(third, second, first) if day_first else date(third, first, second)).isoformat()
    return dates


def covariate_values(cells: Iterable[str]) -> dict[str, str]:
    """The value of each cell of a column: empty if unknown, a number with a decimal point, or its first spelling."""
    known = {cell: identifier(cell) for cell in dict.fromkeys(cells)}
    numbers = [cell for cell in known if re.fullmatch(r"[-−－]?\d+([.,．，]\d+)?", cell)]  # also in full width
    known |= {cell: identifier(unicodedata.normalize("NFKC", cell).replace("−", "-")) for cell in numbers}
    known |= {"-": "-"} if "+" in known else {}
    commas = {cell: found for cell, value in known.items() if (found := re.fullmatch(r"-?\d+,(\d+)", value))}
    if any(len(found[1]) != 3 for found in commas.values()):  # 1,234 alone may be a thousand
        known |= {cell: identifier(found[0].replace(",", ".")) for cell, found in commas.items()}
    known |= _in_iso(known)
    spellings: dict[str, str] = {}
    return {
        cell: spellings.setdefault(plain(unpunctuated(value)), value) if any(map(str.isalpha, value)) else value
        for cell, value in known.items()
    }


def _unquoted(text: str) -> str:
    with suppress(ValueError):  # JSON writes Chinese as escapes
        return str(json.loads(text)).strip()
    return text[1:-1].strip()
