"""Subject ids that two sources share: one clinic's returning patients, or two clinics that both count from 1."""

from collections import Counter
from pathlib import Path

from mirnet_core.autodetect.subjects import subject_in_name
from mirnet_core.autodetect.survey import Hints, Survey
from mirnet_core.datasets.cells import subject_key
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError, first_few, suggest
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import warn
from mirnet_core.study.study import Study


def prefix_of(study: Study, name: str) -> str:
    """The `subject_prefix` with which another source's ids name the same people as this one's."""
    sources = study.params.fit_sources()
    if name not in sources:
        raise MirnetError(f'--same-people-as: this study fits on no source "{name}". {suggest(name, sources)}')
    return Layout.load(study.root / sources[name].layout).subject_prefix


def with_returning_subjects(layout: Layout, earlier: Path, folder: Path) -> Layout:
    """The layout with `subject_in_name`, if `folder` is the first version of a source whose names join photos."""
    if layout.subject_in_name or not earlier.is_dir():
        return layout
    survey = Survey(folder, Hints())
    pattern = _pattern_in(folder, layout, survey)
    if not pattern or _pattern_in(earlier, layout, survey):  # then the user has done without it
        return layout
    warn(f"{survey.problems[0].message} The test set and the folds now go by these people, and so may change.")
    return layout.model_copy(update={"subject_in_name": pattern})


def _pattern_in(folder: Path, layout: Layout, survey: Survey) -> str:
    try:
        listing = Listing(folder, layout, Schema(), "unlabelled")
    except MirnetError:  # `add` reports that itself
        return ""
    known = Counter(listing.annotations.facts["subject"]) if layout.columns.subject else None
    return subject_in_name([file.name for file in listing.files], list(layout.copy_marks), known, survey)


def refuse_shared_ids(study: Study, name: str, folder: Path, layout: Layout) -> None:
    """Stop if `folder` is the first version of the source `name` to share an id with another source."""
    sources = study.params.fit_sources()
    earlier = sources.pop(name, None)
    people = _people(folder, layout) if sources else {}
    for other, source in sources.items() if people else ():
        their_layout = Layout.load(study.root / source.layout)
        if (earlier or layout.subject_prefix) and their_layout.subject_prefix != layout.subject_prefix:
            continue  # the two have been told apart already
        theirs = _people(study.root / source.path, their_layout)
        shared = [key for key in people if key in theirs]
        if not shared or (earlier and _shared_before(study.root / earlier.path, study.root / earlier.layout, theirs)):
            continue
        unlike = next((key for key in shared if people[key][1:] != theirs[key][1:]), None)
        example = ""
        if unlike and any(people[unlike][1:]) and any(theirs[unlike][1:]):
            here, there = (" ".join(filter(None, each[unlike][1:])) for each in (people, theirs))
            example = f" {people[unlike][0]} is {here} here, and {there} there."
        raise MirnetError(
            f"The source {other} has {len(shared):,} of this folder's subject ids too: "
            f"{first_few([people[key][0] for key in shared])}.{example} Nothing was changed. "
            f"Add --same-people-as {other} if an id means one person in both, or else --other-people."
        )


def _shared_before(folder: Path, layout: Path, theirs: dict[str, tuple[str, str, str]]) -> bool:
    return folder.is_dir() and layout.is_file() and not _people(folder, Layout.load(layout)).keys().isdisjoint(theirs)


def _people(folder: Path, layout: Layout) -> dict[str, tuple[str, str, str]]:
    """Each subject's id as it is written, with the sex and age, by the form in which ids are compared."""
    if not (layout.columns.subject or layout.subject_in_name):
        return {}
    if not folder.is_dir():
        raise MirnetError(f"{folder} is missing, so its subjects cannot be compared. Run `dvc pull` first.")
    facts = Listing(folder, layout.model_copy(update={"subject_prefix": ""}), Schema(), "unlabelled").annotations.facts
    rows = zip(facts["subject"], facts["sex"], facts["age"], strict=True)
    return {subject_key(row[0]): row for row in rows if row[0]}
