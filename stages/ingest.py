"""Read one source into a pack of working copies, with its labels apart."""

import sys
from pathlib import Path

from mirnet_core.datasets.catalogue import PACK, refuse_fatal, summarise
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.settings import IngestSettings, Source
from mirnet_core.datasets.source import read_source
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import warn
from stages.support import paths
from stages.support.running import PARAMS, read_param, read_params, run


def main() -> None:
    name = sys.argv[1]
    source = Source.parse(read_param(f"sources.{name}"), PARAMS, f"sources.{name}")
    max_side = read_params(IngestSettings).max_side
    layout, schema = Layout.load(Path(source.layout)), Schema.load(Path(read_param("schema")))
    out = paths.INGESTED / name

    catalogue = read_source(Path(source.path), layout, schema, name, source.role, max_side, out / PACK)
    for line in summarise((problem for problem in catalogue.problems if not problem.fatal), shown=3):
        warn(line)
    refuse_fatal(catalogue.problems)
    catalogue.save(out)
    print(f"{name}: {len(catalogue.records):,} {'synthetic ' * layout.synthetic}photos.")


if __name__ == "__main__":
    run(main)
