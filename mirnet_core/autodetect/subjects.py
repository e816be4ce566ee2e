"""Who each photo is of: by a column, or by the names of the files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from mirnet_core.autodetect import words
from mirnet_core.autodetect.kinds import Cells, fact_of, label_kind
from mirnet_core.autodetect.survey import Survey, listed, quoted
from mirnet_core.autodetect.tables import Found
from mirnet_core.datasets.cells import YES_NO, checkbox_in, identifier, plain, subject_key
from mirnet_core.datasets.listing import MAX_PHOTOS
from mirnet_core.datasets.names import Name, original_names, subjects_in_names

_MOST_PHOTOS = 20  # of a subject, on average. More share a site, a class or a study
_FEW_PHOTOS = 10  # the same, where no word in the names says that a number is a person's
_PERSON_IN_NAME = rf"(?<![a-z])({words.PERSON.pattern})[ _#-]?\d"
_LETTER_IN_NAME = r"(?<![a-z\d])(p|pt|pid|s|id)[ _#-]?\d{1,6}(?!\d)"
_FIRST_NUMBER = r"^([^\W\d_]*)[ _-]?\d+"
_WEAK_MARKS = {"case", "cases", "s", "id"}  # which may also number a visit, a site or a photo
# As in 张三_2, 20240301_张三 and ann_lee_20240301_front.
_PERSON_NAME = r"^[\d _.-]*+(\D{2,}?)(?:[\d _.()-]*$|[ _.(-]*\d+[ _.(-])"
_VIEW_LAST = r"^(.+)[ _-][^\W\d_]+\d?$"  # as in 张三_舌下 and ann_lee_side
_DATE = r"\D*((19|20)\d\d[01]\d[0-3]\d|\d{10,})"


def subject_column(columns: Mapping[str, Cells], tables: list[Found], survey: Survey) -> str:
    """Of the columns that may name the subject, the one that joins most photos."""
    ids = {name: _ids(name, tables) for name in _id_columns(columns, tables)}
    joined = {name: counts.total() - len(counts) for name, counts in ids.items()}

    def rank(name: str) -> tuple[bool, bool, int]:
        is_group = not words.SUBJECT_COLUMN.are(name) and ids[name].total() > _MOST_PHOTOS * len(ids[name])
        return not is_group, not words.PERSONAL.within(name), joined[name]

    chosen = max(ids, key=rank, default="")
    if not joined.get(chosen):
        for name in columns:
            if name not in ids and _looks_like_ids(name, columns[name], _ids(name, tables)):
                survey.guess(f'Photos share the values of "{name}", so it is taken to name the person.', "subject")
                return name
    if len(ids) > 1:
        others = quoted(name for name in ids if name != chosen)
        survey.guess(f'"{chosen}" is taken to name the person, and not {others}.', "subject")
    # The photos of one row are one person's, who is then known by the first one's name.
    return chosen or next((found.photo_columns[0] for found in tables if found.photo_columns), "")


def names_each_subject(cells: Cells, subjects: Cells) -> bool:
    """Whether a column has a text of its own for each subject, and so is one more name for her."""
    is_text = any(map(str.isalpha, "".join(plain(cell) for cell in cells if identifier(cell))))
    return is_text and len(subjects) >= 5 and sorted(cells.values()) == sorted(subjects.values())


def note_spellings(cells: Collection[str], survey: Survey) -> None:
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for cell in filter(identifier, cells):
        spellings[subject_key(cell)][plain(cell)] = cell
    if several := [" = ".join(own.values()) for own in spellings.values() if len(own) > 1]:
        survey.guess(f"These ids are taken as one person each: {listed(several)}. If they are not, rename one.")


def subject_in_name(names: list[str], copy_marks: list[str], known: Cells | None, survey: Survey) -> str:
    """The layout's `subject_in_name`, if the names join more photos than the subject column's cells, `known`."""
    originals = original_names(names, copy_marks)
    stems = [name.rpartition("/")[2] for name in originals]
    # Namesakes in the folders of visits are one person. Any other folders may each number their photos anew.
    in_visits = all(any(map(words.VISIT.within, Name.parse(name).folders)) for name in names)
    photos = stems if in_visits else sorted(set(stems))
    are_distinct = in_visits or len(set(originals)) < 1.1 * len(photos)
    marked = [each for each in _marked_ids(photos) if each.joins_photos]
    unmarked = [each for each in _unmarked_ids(photos) if each.joins_photos and not each.are_classes]
    if not are_distinct or (known and count_subjects(known) < known.total()):
        unmarked = []
    best = min(marked, key=lambda each: (each.are_classes, len(each.sizes)), default=None) or next(iter(unmarked), None)
    if not best or (known and count_subjects(known) <= len(best.sizes) + best.ids.count("")):
        return ""
    commonest = best.sizes.most_common(1)[0][0]
    example = [stem for stem, subject in zip(photos, best.ids, strict=True) if subject_key(subject) == commonest]
    pair = " and ".join(example[:2])
    survey.guess(f"By their names, the photos are of {len(best.sizes):,} people: {pair} are of one.", "names")
    return best.pattern


def first_visits(names: list[str], copy_marks: list[str], survey: Survey) -> str:
    """The layout's `subject_in_name` for names such as P001_visit1, of which nobody has a second yet."""
    stems = [name.rpartition("/")[2] for name in original_names(names, copy_marks)]
    for each in _marked_ids(stems):
        rests = [re.sub(each.pattern, "", stem, count=1) for stem in stems]
        are_visits = all(re.search(r"\d", rest) or words.VISIT.within(rest) for rest in rests)
        if are_visits and len(each.sizes) == len(set(stems)):
            survey.guess(f"{stems[0]} is taken as a photo of the person {each.ids[0]}, who may come again.", "names")
            return each.pattern
    return ""


class _IdsInNames:
    """What a pattern finds in the photos' names. A subject has `most_photos` at most, on average."""

    def __init__(self, stems: list[str], pattern: str, most_photos: int) -> None:
        self.pattern, self.ids = pattern, subjects_in_names(stems, pattern)
        self.sizes = Counter(map(subject_key, filter(None, self.ids)))
        people, photos = len(self.sizes), self.sizes.total()
        self.joins_photos = len(stems) <= 2 * photos and 1 < people < photos <= most_photos * people
        self.are_classes = people**2 <= photos  # as in pale_1 to red_9


def _marked_ids(stems: list[str]) -> Iterator[_IdsInNames]:
    """Numbers that a word or a letter marks as a person's: patient7, or P007."""
    if people := _marks(stems, _PERSON_IN_NAME):
        yield _IdsInNames(stems, rf"(?<![a-z])((?:{people})[ _#-]?\d+)", MAX_PHOTOS)
    if letters := _marks(stems, _LETTER_IN_NAME):
        pattern = rf"(?<![a-z\d])((?:{letters})[ _#-]?\d{{1,6}})(?!\d)"
        are_many = len(set(subjects_in_names(stems, pattern))) >= _FEW_PHOTOS  # a few may be sites
        yield _IdsInNames(stems, pattern, MAX_PHOTOS if are_many else _MOST_PHOTOS)


def _marks(stems: list[str], pattern: str) -> str:
    """The words that the pattern finds, as alternatives. In case12_patient3 and s1_p007, only the second counts."""
    found = set[str]()
    for own in (set(re.findall(pattern, stem)) for stem in stems):
        found |= own - _WEAK_MARKS or own
    return "|".join(sorted(found))


def _unmarked_ids(stems: list[str]) -> Iterator[_IdsInNames]:
    """Names of people, numbers, and what precedes a view. No pattern may spell a name, since git keeps the layout."""
    starts = Counter(filter(None, subjects_in_names(stems, _PERSON_NAME)))
    of_cameras = sum(count for start, count in starts.items() if _is_camera_name(start))
    described = [start for start in starts if words.SIGN.within(start) or words.SHADE.within(start)]
    if len(starts) >= max(5, 2 * len(described)) and 10 * of_cameras <= starts.total():
        yield _IdsInNames(stems, _PERSON_NAME, _FEW_PHOTOS)
    prefixes = set(subjects_in_names(stems, _FIRST_NUMBER))
    dated = sum(bool(re.match(_DATE, stem) or re.match(r"\D*20\d\d[-_.][01]\d[-_.]", stem)) for stem in stems)
    if 2 * dated >= len(stems):
        return
    if len(prefixes) <= _MOST_PHOTOS:
        others = "|".join(sorted(filter(_names_no_person, prefixes)))
        start = rf"^(?!(?:{others})[ _-]?\d)" if others else "^"
        yield _IdsInNames(stems, rf"{start}([^\W\d_]*[ _-]?\d+)(?:[ _.(-]|\D+\d?$|$)", _FEW_PHOTOS)
    if len(set(subjects_in_names(stems, r"[ _-]([^\W\d_]+)\d?$"))) ** 2 <= len(stems):
        yield _IdsInNames(stems, _VIEW_LAST, _FEW_PHOTOS)


def _names_no_person(prefix: str) -> bool:
    kinds = words.CAMERA, words.PHOTO, words.BATCH, words.VISIT, words.CLASS_COLUMN, words.SIGN, words.TONGUE
    return any(each.are(prefix) for each in kinds) or bool(words.split_in(prefix))


def _is_camera_name(start: str) -> bool:
    return words.CAMERA.within(start) or not start.strip(" _.-")[1:] or _names_no_person(start)


def count_subjects(cells: Cells) -> int:
    """How many people a column names, where each empty cell or placeholder is another one."""
    unnamed = sum(count for cell, count in cells.items() if not identifier(cell))
    return unnamed + len({subject_key(cell) for cell in cells if identifier(cell)})


def _id_columns(columns: Mapping[str, Cells], tables: list[Found]) -> list[str]:
    """The columns whose names or places say that they hold ids, the likeliest first."""
    named = [name for name in columns if fact_of(name, columns, tables) == "subject"]
    # REDCap's first column is the record's id, whatever it is called.
    headers = (found.table.header for found in tables)
    redcap = [header[0] for header in headers if any(words.REDCAP.are(name) or checkbox_in(name) for name in header)]
    # A bare id that never repeats may only number the rows.
    bare = [name for name in columns if words.ID_COLUMN.are(name) and _are_shared(_ids(name, tables))]
    return [
        *(found.file.photo for found in tables if found.file.match != "name"),
        *sorted(named, key=words.RECORD_COLUMN.are),
        *(name for name in redcap if name in columns),
        *(name for name in bare if not named or plain(name) in ("id", "sid", "uid", "编号")),
    ]


def _ids(column: str, tables: list[Found]) -> Cells:
    """How many photos have each id of a column."""
    pairs = set()
    for found in tables:
        for photos, (_, cell) in zip(found.photos, found.cells(column), strict=False):
            pairs |= {(subject_key(cell), photo) for photo in photos if identifier(cell)}
    return Counter(key for key, _ in pairs)


def _are_shared(ids: Cells) -> bool:
    return 1 < len(ids) < ids.total() and not ids.keys() <= YES_NO.keys()


def _looks_like_ids(name: str, cells: Cells, ids: Cells) -> bool:
    """Whether a column that is not named for the subject holds ids all the same, as proband_id does."""
    rest = re.sub(r"(?i)id|编号|序号", " ", name)
    if words.BACKGROUND.within(rest) or words.PERSONAL.within(name) or words.BOOKKEEPING.are(name):
        return False
    is_named = words.ID_COLUMN.within(name) and not words.RATER.within(name)
    is_shaped = all(re.fullmatch(r"[^\W\d_]+\d+|\d{5,7}", key) for key in ids)
    are_many = len(ids) > max(2, ids.total() / _MOST_PHOTOS)
    return (is_named or is_shaped) and are_many and _are_shared(ids) and label_kind(name, cells).form == "no label"
