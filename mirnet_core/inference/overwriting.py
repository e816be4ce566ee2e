"""A command replaces only what it wrote itself. A hidden record of checksums beside each output says what that is."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout

from mirnet_core.errors import MirnetError, refuse_to_replace
from mirnet_core.files import checksum, replacing


class Output:
    """A file, or a folder of files, that a command writes. `option` is the flag that names it, if there is one."""

    def __init__(self, option: str, path: Path, force: bool = False) -> None:
        self.option, self.path, self._force = option, path, force
        # Beside a folder where that is possible, so that a program which lists the folder finds only pictures.
        home = path if path.is_dir() and not os.access(path.parent, os.W_OK) else path.parent
        self._record = home / f".{path.name[:50] or 'folder'}.mirnet"
        self._written = set(self._record.read_bytes().split()) if self._record.is_file() else set()

    @classmethod
    def file(cls, option: str, path: Path, suffixes: Iterable[str], force: bool) -> "Output":
        """An output of one file. Stops if its name has another suffix, or if a file of the user's is in its place."""
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise MirnetError(f"{option} {path}: give a file name that ends in {' or '.join(suffixes)}.")
        output = cls(option, path, force)
        output.protect([path])
        return output

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands from this output. The system frees the lock of one that is killed."""
        path = self._record.with_suffix(".partial.lock")
        lock = FileLock(path, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            advice = f"Wait for it, or give another {self.option}."
            raise MirnetError(f"Another command is writing {self.path}. {advice}") from None
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, releasing it removes the file
                path.unlink()
            lock.release()

    def is_own(self, file: Path) -> bool:
        """Whether the file is as an earlier run wrote it. An empty one, as `mktemp` makes, counts too."""
        if "manual_masks" in file.resolve().parts:  # a mask that she has accepted is hers, whoever drew it
            return False
        return file.is_file() and (not file.stat().st_size or _entry(file.name, file) in self._written)

    def adopt(self, files: Iterable[Path]) -> None:
        """Treat these files, as they are now, like an earlier run's."""
        self._written |= {_entry(file.name, file) for file in files}

    def protect(self, files: Iterable[Path]) -> None:
        """Stop if one of these files is the user's."""
        existing = [file for file in files if file.exists()]
        if folder := next(filter(Path.is_dir, existing), None):
            raise MirnetError(f"{self.option}: {folder} is a folder, and a file of this name has to be written.")
        if not self._force:
            advice = f"Give another {self.option}" if self.option else "Move it elsewhere"
            refuse_to_replace([file for file in existing if not self.is_own(file)], advice)

    @contextmanager
    def writing(self, file: Path) -> Iterator[Path]:
        """Yield a temporary name for the file. It is recorded before it appears, so that a rerun can follow a kill."""
        with replacing(file) as partial:
            yield partial
            self.protect([file])  # again, since she may have saved it while the command ran
            entry = _entry(file.name, partial)
            if entry not in self._written:
                with self._record.open("ab") as record:
                    record.write(b"\n" + entry)
                self._written.add(entry)

    def write(self, file: Path, content: bytes) -> None:
        with self.writing(file) as partial:
            partial.write_bytes(content)

    def write_texts(self, texts: Mapping[str, str], earlier: Iterable[str] = ()) -> None:
        """Write these files, by name, into the folder. They take the place of all that are named in `earlier`."""
        stale = [self.path / name for name in earlier if name not in texts]
        self.protect(stale)
        for file in stale:
            file.unlink(missing_ok=True)
        for name, text in texts.items():
            self.write(self.path / name, text.encode())

    def remove(self, files: Iterable[Path]) -> None:
        """Remove those of the files that an earlier run wrote."""
        for file in list(filter(self.is_own, files)):
            file.unlink()


def _entry(name: str, content: Path) -> bytes:
    """One digest of a file's name and content. The name itself, which may be a patient's, is not kept."""
    return sha256(os.fsencode(name) + checksum(content).encode()).hexdigest()[:32].encode()
