"""Bundles and weights that the user brings."""

from pathlib import Path

from mirnet_core.errors import MirnetError
from stages.paths import IMPORTED


def imported(name: str, key: str) -> Path:
    """The path that setting `key` names, which must lie in the folder that DVC watches."""
    path = Path(name)
    if not path.exists():
        path = IMPORTED / name
    if not path.exists():
        raise MirnetError(f'params.yaml, {key}: there is no "{name}" in {IMPORTED}/.')
    if not path.resolve().is_relative_to(IMPORTED.resolve()):
        raise MirnetError(f'params.yaml, {key}: copy "{name}" into {IMPORTED}/ and name the copy.')
    return path
