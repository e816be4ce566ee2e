"""Note the code that each stage runs. A stage depends on its own note, and so reruns only when that code changes."""

import json

from stages.support import definition, paths
from stages.support.code import code_of
from stages.support.running import run


def main() -> None:
    for stage, digests in code_of(definition.stage_names()).items():
        paths.code_note(stage).write_text(json.dumps(digests, indent=2) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    run(main)
