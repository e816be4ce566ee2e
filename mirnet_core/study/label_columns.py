"""Which columns a study predicts: those that `--labels` names, and later none that it has turned down."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mirnet_core.autodetect import words
from mirnet_core.autodetect.draft import Draft
from mirnet_core.autodetect.kinds import label_kind
from mirnet_core.autodetect.survey import GUESS, listed
from mirnet_core.autodetect.writing import describe, schema_yaml, yaml_text
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import items, plain
from mirnet_core.datasets.export_rows import SHAPES
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.listing import expanded
from mirnet_core.datasets.tables import read_table
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import assign, round_trip_yaml
from mirnet_core.params.recipe import PACKAGE
from mirnet_core.study.raw_copy import RawCopy
from mirnet_core.study.study import Study


def choose_labels(study: Study, layout_file: str, draft: Draft, wanted: Sequence[str]) -> Draft:
    """The draft for `layout_file`, with the unwanted labels as covariates."""
    if wanted and layout_file.startswith(PACKAGE.name):
        raise MirnetError(f"--labels: {layout_file} is built in. Copy it into layouts/, and name that in params.yaml.")
    others = {
        name: Layout.load(study.root / source.layout)
        for name, source in study.params.own_sources().items()
        if source.role == "train" and source.layout != layout_file and (study.root / source.layout).is_file()
    }
    fed = _ids([target for layout in others.values() for target in layout.labels], draft.schema)
    if wanted:
        return _without(draft, draft.layout.labels.keys() - _named(draft, wanted), fed, chosen=True)

    new = {key: spec.column for key, spec in draft.layout.labels.items() if not fed & _ids([key], draft.schema)}
    closed = any(layout.labels_chosen for layout in others.values())
    declined = set[str]()
    for name, layout in others.items() if new else ():
        folder, used = study.root / study.params.sources()[name].path, _label_columns(layout)
        declined |= declined_columns(folder, layout) | (RawCopy(study, name).record.declined - used)
    dropped = {target: column for target, column in new.items() if closed or plain(column) in declined}
    personal = [column for target, column in new.items() if target not in dropped and words.HISTORY.within(column)]
    guesses = []
    if dropped:
        draft = _without(draft, dropped, fed, chosen=False)
        guesses.append(
            f"This study does not predict {_quoted(dropped.values())}, so neither does this source. To predict them, "
            "remove its layout and add it again, with every label named in --labels."
        )
    if 0 < len(personal) < len(new):
        guesses.append(
            f"These columns describe the person, yet are taken as labels to predict: {_quoted(personal)}. To keep "
            "them as covariates, name the true labels with --labels."
        )
    return replace(draft, problems=(*draft.problems, *(Problem(GUESS, text) for text in guesses)))


def _named(draft: Draft, wanted: Sequence[str]) -> set[str]:
    """The layout's labels that are named by their column, their id, or either half of it."""
    names = {
        target: set(map(plain, (spec.column, target, *target.split("."))))
        for target, spec in draft.layout.labels.items()
    }
    every, named = set().union(*names.values()), set()
    for word in (word for text in wanted for word in ([text] if plain(text) in every else items(text) or [text])):
        if plain(word) not in every:
            reasons = {plain(column): reason for column, reason in draft.reasons.columns.items()}
            reasons = dict.fromkeys(map(plain, draft.layout.covariates), "the layout keeps it as a covariate") | reasons
            why = f" ({reasons[plain(word)]})" if plain(word) in reasons else ""
            columns = _quoted(spec.column for spec in draft.layout.labels.values()) or "none"
            raise MirnetError(
                f'--labels: "{word}" is no column of labels{why}. These are: {columns}. '
                "To predict another, enter it in the schema and the layout, or remove the layout to draft it anew."
            )
        named |= {target for target in names if plain(word) in names[target]}
    return named


def declined_columns(folder: Path, layout: Layout) -> set[str]:
    """The plain names of the columns that could be labels of this source, and are not: the user has left them out."""
    declined, used = set(), _label_columns(layout)
    for file in expanded(layout, folder).tables:
        with suppress(MirnetError):  # its data may not have been pulled
            table = read_table(folder, file, file.photo or layout.columns.photo, layout.ignore)
            for at, name in enumerate(table.header):
                cells = Counter(row[at] for _, row in table.rows)
                if plain(name) not in used and label_kind(name, cells).form != "no label":
                    declined.add(plain(name))
    return declined


def _label_columns(layout: Layout) -> set[str]:
    return {plain(spec.column) for spec in layout.labels.values()}


def _without(draft: Draft, targets: Collection[str], fed: set[str], chosen: bool) -> Draft:
    """The draft with the `targets` as covariates. A label that another source feeds stays in the schema."""
    labels = draft.layout.labels
    kept = {spec.column for target, spec in labels.items() if target not in targets}
    freed = [labels[key].column for key in labels if key in targets and not labels[key].combine]
    covariates = [
        column for column in dict.fromkeys([*draft.layout.covariates, *freed]) if column not in {*kept, SHAPES}
    ]

    document = round_trip_yaml().load(draft.layout_yaml)
    for key in [key for key in document["labels"] if str(key) in targets]:
        del document["labels"][key]
    if covariates:
        assign(document, {"covariates": covariates})
    if chosen:
        document["labels_chosen"] = True
    layout = Layout.parse(document, "The drafted layout")

    needed = fed | _ids(layout.labels, draft.schema)
    unwanted = _ids(targets, draft.schema) - needed
    schema = draft.schema.only(set(draft.schema.ids) - unwanted)
    heading = draft.summary.removesuffix("\n".join(describe(draft.layout, draft.schema)))
    gone = [f'Column "{column}"' for column in freed if column not in kept]
    return replace(
        draft,
        layout=layout,
        schema=schema,
        layout_yaml=yaml_text(document),
        schema_yaml=draft.schema_yaml if schema == draft.schema else schema_yaml(schema),
        summary=heading + "\n".join(describe(layout, schema)),
        problems=tuple(each for each in draft.problems if not each.message.startswith(tuple(gone))),
    )


def _ids(targets: Collection[str], schema: Schema) -> set[str]:
    """The labels that these keys of a layout feed. A key is a group, or one label."""
    return {label for label in schema.ids if label in targets or label.partition(".")[0] in targets}


def _quoted(columns: Iterable[str]) -> str:
    return listed(f'"{column}"' for column in dict.fromkeys(columns))
