"""A study's copy of a source, data/raw/NAME, in which the user may have made corrections of her own."""

import os
import shlex
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from hashlib import file_digest, md5, sha256
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import Field

from mirnet_core.datasets.appending import by_name
from mirnet_core.errors import MirnetError, refuse_to_replace
from mirnet_core.files import read_json, remove_file, write_all, write_json
from mirnet_core.links import refuse_linked_folders
from mirnet_core.progress import progress
from mirnet_core.settings import Versioned
from mirnet_core.study.clean_copy import link_files
from mirnet_core.study.study import Study

ORIGINALS = "data/originals"  # which neither git nor DVC tracks

# Where the new content comes from: the user's folder, the copy with a new batch, or the copy alone.
Origin = Literal["folder", "appended", "itself"]


class CopyRecord(Versioned):
    """What `add` has copied. A digest stands for a file's name and content, so git learns no patient's name."""

    format: int = Field(2, ge=1, strict=True)  # a copy of format 1 has the whole folder, with its metadata
    copied: frozenset[str] = frozenset()
    arriving: frozenset[str] = frozenset()  # of an `add` that has not finished
    way_back: str = ""  # to the state before that
    declined: frozenset[str] = frozenset()  # columns that could be labels and are not, which the copy may lack


class RawCopy:
    """A source's folder in data/raw, and the record beside it that tells the user's edits from what was copied."""

    def __init__(self, study: Study, name: str) -> None:
        self.path = f"data/raw/{name}"
        self.folder = study.root / self.path
        self._study, self._record_name, self._checksum = study, f"{self.path}.copied.json", cache(_md5)

    @cached_property
    def record(self) -> CopyRecord:
        if (path := self._study.root / self._record_name).is_file():
            return CopyRecord.parse(read_json(path), path)
        return CopyRecord(format=1)  # so any file that would be replaced counts as edited

    def _set_aside(self, staged: Path) -> None:
        """Keep the whole copy, if becoming `staged` would lose any of it. It may be the user's only one."""
        lost = set(self._present.values()) - set(self._digests(by_name(staged)).values())
        if not lost:
            return
        for number in count(1):
            name = f"{ORIGINALS}/{self.folder.name}" + (f".{number}" if number > 1 else "")
            kept = self._study.root / name
            if not kept.exists():
                kept.parent.mkdir(exist_ok=True)
                link_files(by_name(self.folder), staged.with_name("whole")).rename(kept)
            if lost <= set(self._digests(by_name(kept)).values()):
                print(f"{self.path} keeps only what the pipeline reads. All of it is in {name}, which is never shared.")
                return

    def protect(self, staged: Path, advice: str) -> None:
        """Stop if becoming `staged` would undo an edit: a file that the user has changed, added, moved or deleted."""
        record, old, new = self.record, self._present, self._digests(by_name(staged))
        is_elsewhere = not self.folder.exists() and Path(f"{self.folder}.dvc").exists()
        if is_elsewhere and not record.copied <= set(new.values()):
            raise MirnetError(
                f"{self.path} is not on this computer, and has files that the new folder lacks or has changed. "
                f"Run `dvc pull {self.path}.dvc` to compare the two, or add --force to replace it."
            )
        ours = record.copied | record.arriving
        edits = [f"{self.path}/{name}" for name in old if old[name] not in ours and old[name] != new.get(name)]
        if old and not record.arriving:
            deleted = (name for name in new if name not in old and new[name] in record.copied)
            edits += [f"{self.path}/{name} (deleted)" for name in deleted]
        refuse_to_replace(edits, advice)

    def replace(self, staged: Path, origin: Origin, declined: Collection[str], also: Sequence[str] = ()) -> None:
        """Move the files of `staged` into the copy, and track it. Going back restores the files in `also` too."""
        if origin == "itself":
            self._set_aside(staged)
        record, old, new = self.record, self._present, self._digests(by_name(staged))
        changed = [name for name in new if new[name] != old.get(name)]
        gone = old.keys() - new.keys()
        copied = frozenset(new.values())
        if origin != "folder":  # the user's edits must still be known as hers
            replaced = {old.get(name) for name in (*changed, *gone)}
            ours = {new[name] for name in changed if origin == "appended" or old.get(name) in record.copied}
            copied = (record.copied - replaced) | (record.arriving & copied) | ours
            declined = record.declined.union(declined)

        self._keep_out_of_git()
        way_back = record.way_back
        if old and (changed or gone) and not (way_back or record.arriving):
            way_back = self._keep(also)
        self._save(record.model_copy(update={"arriving": record.arriving | copied, "way_back": way_back}))
        if way_back:
            print(f"To go back, run `{way_back}` and then `dvc checkout {self.path}.dvc`.", flush=True)
        for name in gone:
            remove_file(self.folder / name, self.folder)
        for name in changed:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(self.folder / name)
        self._study.track(self.path)
        self._save(CopyRecord(format=record.format if origin == "appended" else 2, copied=copied, declined=declined))

    def _keep(self, also: Sequence[str]) -> str:
        """Put the copy into DVC's cache, edits and all, and return the git command that points DVC at it again."""
        self._study.track(self.path)
        self._save(self.record)
        names = [f"{self.path}.dvc", self._record_name, *(name for name in also if (self._study.root / name).exists())]
        return shlex.join(["git", "checkout", self._study.snapshot(names), "--", *names])

    def _keep_out_of_git(self) -> None:
        """Make git ignore the copy now. DVC would do so only once it has finished."""
        ignore, line = self.folder.with_name(".gitignore"), f"/{self.folder.name}".encode()
        lines = ignore.read_bytes().splitlines() if ignore.exists() else []
        if line not in lines:
            write_all({ignore: b"\n".join([*lines, line, b""])})

    @cached_property
    def _present(self) -> dict[str, str]:
        refuse_linked_folders(self.folder)  # or replacing its files would change the user's own
        return self._digests(by_name(self.folder))

    def _digests(self, files: Mapping[str, Path]) -> dict[str, str]:
        return {name: _digest(name, self._checksum(files[name])) for name in progress(files, "comparing", unit="file")}

    def _save(self, record: CopyRecord) -> None:
        keys = {key: sorted(value) if isinstance(value, frozenset) else value for key, value in record if value}
        write_json(self._study.root / self._record_name, keys)


def _digest(name: str, checksum: str) -> str:
    return sha256(os.fsencode(name) + checksum.encode()).hexdigest()[:12]


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, lambda: md5(usedforsecurity=False)).hexdigest()
