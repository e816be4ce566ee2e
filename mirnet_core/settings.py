"""The base of everything that users write in YAML: settings, schemas and layouts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mirnet_core.errors import MirnetError, suggest


class Strict(BaseModel):
    """An immutable record that refuses unknown keys, with a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            known = cls.known_keys(values)
            for key in values:
                if key not in known:
                    raise ValueError(f'unknown key "{key}". {suggest(str(key), known)}')
        return values

    @classmethod
    def known_keys(cls, given: Mapping[str, Any]) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def parse(cls, values: Any, origin: object, prefix: str = "") -> Self:
        """Validate `values`, naming `origin` and the key in each line of the error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            lines = [_describe(problem, origin, prefix) for problem in error.errors()]
            raise MirnetError("\n".join(lines)) from None


class Versioned(Strict):
    """A file that users keep, and that a later release may write in a format unknown to this one."""

    format: int = Field(1, ge=1, strict=True)  # its default is the newest format that the class reads

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer_format(cls, values: Any) -> Any:
        """Runs first, since a newer format may well have keys that are unknown here."""
        known = cls.model_fields["format"].default
        if isinstance(values, Mapping) and isinstance(values.get("format"), int) and values["format"] > known:
            raise ValueError(
                f"format {values['format']} is newer than this MIRNet, which reads {known}. Update MIRNet."
            )
        return values


class Settings(Strict):
    """One section of params.yaml. The docstring and the field descriptions are its comments."""

    section: ClassVar[str]
    # Keys that cannot change what the section's stages train. dvc.yaml leaves them out, so that they rerun no training.
    untracked: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def tracked_keys(cls) -> list[str]:
        """What a stage that reads this section lists in dvc.yaml."""
        # DVC's run cache ignores whatever is named `size`, and would hand back the outputs of another size.
        if not cls.untracked and "size" not in cls.model_fields:
            return [cls.section]
        return [f"{cls.section}.{key}" for key in cls.model_fields if key not in cls.untracked]


def read_yaml(path: Path) -> Any:
    try:
        return parse_yaml(path.read_bytes(), path)
    except OSError as error:
        raise MirnetError(f"{path}: {error.strerror}.") from error


def parse_yaml(content: bytes, path: Path) -> Any:
    """YAML 1.2, as DVC reads it: `1e-05` is a number and `no` is a word."""
    try:
        return YAML(typ="safe", pure=True).load(content)
    except YAMLError as error:
        raise MirnetError(f"{path}: not valid YAML in UTF-8. {' '.join(str(error).split())}") from error


def one_line(items: dict[str, Any] | list[Any]) -> Any:
    """A mapping or a list that YAML writes in brackets, on one line."""
    node = CommentedMap(items) if isinstance(items, dict) else CommentedSeq(items)
    node.fa.set_flow_style()
    return node


def _describe(problem: Mapping[str, Any], origin: object, prefix: str) -> str:
    key = ".".join(str(part) for part in (prefix, *problem["loc"]) if part != "")
    where = f"{origin}, {key}" if key else origin
    if problem["type"] == "value_error":
        return f"{where}: {problem['ctx']['error']}"
    if problem["type"] == "missing":
        return f"{where}: this key is missing."
    if problem["type"] == "model_type":
        return f"{where}: found {problem['input']!r}. Write `key: value` lines here."
    return f"{where}: found {problem['input']!r}. {problem['msg']}."
