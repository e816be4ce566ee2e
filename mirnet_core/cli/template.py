"""Where the installed pipeline lies."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries a study's other files in a folder beside the package; a checkout is a study itself.
_PACKED = PACKAGE.parent / "mirnet_study"
TEMPLATE = _PACKED if _PACKED.is_dir() else PACKAGE.parent
