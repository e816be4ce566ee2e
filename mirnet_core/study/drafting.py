"""How a new source is to be read, and the layout and schema files in which a study writes that down."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mirnet_core.autodetect.draft import Draft, recognise, written_down
from mirnet_core.autodetect.published import as_signs
from mirnet_core.autodetect.survey import Hints
from mirnet_core.autodetect.writing import describe, labels_yaml, yaml_text
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.pack import Role
from mirnet_core.errors import MirnetError, refuse_to_replace
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import assign, round_trip_yaml
from mirnet_core.settings import parse_yaml
from mirnet_core.study.label_columns import choose_labels
from mirnet_core.study.study import Study

SCHEMA = "schema.yaml"


def understand(
    study: Study, folder: Path, layout: str, role: Role, replaces_demo: bool, hints: Hints, force: bool
) -> tuple[Draft, dict[str, str]]:
    """How to read the folder, and the files that write this down. A layout that is there already is kept."""
    own_schema, texts = study.root / SCHEMA, {}
    schema = None if replaces_demo else Schema.load(study.root / study.params.read()["schema"])
    is_drafted = not (study.root / layout).is_file()
    if is_drafted:
        draft = recognise(folder, schema, role == "train", hints)  # other sources train no label, so they add none
    else:
        draft = written_down(study.root / layout, schema or (own_schema if own_schema.is_file() else Schema()), hints)
    if is_drafted or hints.labels:
        draft = choose_labels(study, layout, draft, hints.labels)
        is_drafted = True
    if draft.schema != schema and (is_drafted or not own_schema.is_file()):
        texts[SCHEMA] = _schema_text(study, draft, force)
    # The layout comes last, since a rerun that finds it drafts nothing.
    return draft, texts | ({layout: draft.layout_yaml} if is_drafted else {})


def with_layout(draft: Draft, layout: Layout) -> Draft:
    """The draft with another layout. Its text is edited, so that the user's comments stay."""
    values = layout.model_dump(mode="json", exclude_defaults=True)
    changes = {key: values.get(key, value) for key, value in layout if value != getattr(draft.layout, key)}
    old, new = ("\n".join(describe(each, draft.schema)) for each in (draft.layout, layout))
    text = _edited(draft.layout_yaml, changes)
    return replace(draft, layout=layout, layout_yaml=text, summary=draft.summary.replace(old, new))


def _schema_text(study: Study, draft: Draft, force: bool) -> str:
    """The study's schema with the new labels, and with the user's comments."""
    path = study.root / SCHEMA
    if not path.is_file():
        return draft.schema_yaml
    if study.root / study.params.read()["schema"] != path:
        if not force and path.read_bytes() != draft.schema_yaml.encode():
            refuse_to_replace([SCHEMA], "Rename it")
        return draft.schema_yaml
    text = _edited(path.read_bytes(), parse_yaml(draft.schema_yaml.encode(), path))
    with suppress(MirnetError):  # labels were replaced, and not only added
        if Schema.parse(parse_yaml(text.encode(), path), path) == draft.schema:
            return text
    return draft.schema_yaml


def _edited(text: str | bytes, values: dict[str, Any]) -> str:
    """YAML with these values set, and its comments intact."""
    document = round_trip_yaml().load(text)
    assign(document, values)
    return yaml_text(document)


def layouts_with_signs(study: Study, sources: Any) -> dict[str, str]:
    """The layouts that fed TonguExpert's graded groups, feeding the yes/no signs that replace them."""
    texts = {}
    for name, source in sources.items():
        file = study.root / source["layout"]
        labels = Layout.load(file).labels
        if as_signs(labels) != labels:
            document = round_trip_yaml().load(file)
            document["labels"] = labels_yaml(as_signs(labels))
            source["layout"] = f"layouts/{name}.yaml"  # a built-in layout stays as it is
            texts[source["layout"]] = yaml_text(document)
            print(f"{source['layout']} now maps its grades to yes/no signs: {', '.join(as_signs(labels))}.")
    return texts
