"""Links to folders, in which DVC sees no files."""

import os
from pathlib import Path

from mirnet_core.errors import MirnetError


def refuse_linked_folders(folder: Path, advice: str = "Put a copy of that folder in its place.") -> None:
    """Stop if a folder within `folder` is a link. The pipeline would read its files, and DVC would not track them."""
    for parent, folders, _ in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in folders):
            if path.is_symlink():
                raise MirnetError(f"{path} is a link to a folder, in which DVC sees no change. {advice}")
