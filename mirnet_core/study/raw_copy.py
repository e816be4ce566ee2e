"""A study's copy of a source, data/raw/NAME, in which the user may have made corrections of her own."""

import os
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, cached_property
from hashlib import file_digest, md5, sha256
from pathlib import Path

from mirnet_core.datasets.appending import by_name
from mirnet_core.errors import refuse_to_replace
from mirnet_core.files import read_json, remove_file, write_all, write_json
from mirnet_core.progress import progress, warn
from mirnet_core.settings import Versioned
from mirnet_core.study.study import Study


class CopyRecord(Versioned):
    """What `add` has copied. A digest stands for a file's name and content, so git learns no patient's name."""

    copied: frozenset[str] = frozenset()
    arriving: frozenset[str] = frozenset()  # of an `add` that has not finished
    way_back: str = ""  # to the state before that


class RawCopy:
    """The folder, and beside it the record that tells the user's edits from what was copied."""

    def __init__(self, study: Study, name: str) -> None:
        self.path = f"data/raw/{name}"
        self.folder = study.root / self.path
        self._study, self._record_name, self._checksum = study, f"{self.path}.copied.json", cache(_md5)

    def protect(self, source: Path) -> None:
        """Stop if a copy of `source` would undo an edit: of a file that she has changed, added, moved or deleted."""
        self._protect(by_name(source), f"Make the same changes in {source}")

    def preview(self, files: Mapping[str, Path], folder: Path, force: bool) -> Path:
        """Fill `folder` with these files, as the copy would be."""
        if not force:
            self._protect(files, "Leave these out of the folder that you append")
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if file.is_relative_to(self.folder):
                with suppress(OSError):  # some drives have no hard links
                    os.link(file, folder / name)
                    continue
            shutil.copyfile(file, folder / name)
        return folder

    def refresh(self, source: Path, scratch: Path, append: bool, also: list[str]) -> None:
        """Make the copy equal to `source`, and track it. Going back restores the study's files in `also` too."""
        files, record = by_name(source), self._record
        new, old = self._digests(files), self._present
        changed, gone = [name for name in new if new[name] != old.get(name)], old.keys() - new.keys()
        copied = frozenset(new.values())
        if append or source == self.folder:  # her edits stay hers
            replaced = {old.get(name) for name in (*changed, *gone)}
            copied = (record.copied - replaced) | (record.arriving & copied) | {new[name] for name in changed}

        self._keep_out_of_git()
        for number, name in enumerate(progress(changed, "copying", unit="file")):
            shutil.copyfile(files[name], scratch / str(number))
        way_back = record.way_back or (self._keep(also) if old and (changed or gone) and not record.arriving else "")
        self._save(CopyRecord(copied=record.copied, arriving=record.arriving | copied, way_back=way_back))
        if way_back:
            print(f"To go back, run `{way_back}` and then `dvc checkout {self.path}.dvc`.", flush=True)
        for name in gone:
            remove_file(self.folder / name, self.folder)
        for number, name in enumerate(changed):
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / str(number)).replace(self.folder / name)
        self._study.track(self.path)
        self._save(CopyRecord(copied=copied))
        warn(f"{self.path} is tracked by DVC. `dvc push` shares these photos, and any faces in them.")

    def _keep(self, also: list[str]) -> str:
        """Keep the copy as it is, edits and all, and return the git command that points DVC at it again."""
        self._study.track(self.path)
        self._save(self._record)
        names = [f"{self.path}.dvc", self._record_name, *(name for name in also if (self._study.root / name).exists())]
        return shlex.join(["git", "checkout", self._study.snapshot(names), "--", *names])

    def _keep_out_of_git(self) -> None:
        """DVC adds this line only once it has finished."""
        raw, line = self.folder.parent, f"/{self.folder.name}".encode()
        lines = (raw / ".gitignore").read_bytes().splitlines() if (raw / ".gitignore").exists() else []
        if line not in lines:
            write_all({raw / ".gitignore": b"\n".join([*lines, line, b""])})

    def _protect(self, files: Mapping[str, Path], advice: str) -> None:
        record, old, new = self._record, self._present, self._digests(files)
        ours = record.copied | record.arriving
        edits = [f"{self.path}/{name}" for name in old if old[name] not in ours and old[name] != new.get(name)]
        if old and not record.arriving:
            deleted = (name for name in new if name not in old and new[name] in record.copied)
            edits += [f"{self.path}/{name} (deleted)" for name in deleted]
        refuse_to_replace(edits, advice)

    @cached_property
    def _present(self) -> dict[str, str]:
        return self._digests(by_name(self.folder))

    @cached_property
    def _record(self) -> CopyRecord:
        if (path := self._study.root / self._record_name).is_file():
            return CopyRecord.parse(read_json(path), path)
        return CopyRecord()  # so any file that would be replaced counts as edited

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
