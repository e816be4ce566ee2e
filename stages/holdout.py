"""Divide all sources into the photos that may be fitted on and those that only test."""

from pathlib import Path

import numpy as np

from mirnet_core.datasets.cameras import declared_cameras
from mirnet_core.datasets.catalogue import load_records, summarise
from mirnet_core.datasets.holdout import Pool, hold_out, read_suggested
from mirnet_core.datasets.settings import HoldoutSettings
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import warn
from stages.support import paths
from stages.support.running import read_param, read_params, run


def main() -> None:
    schema = Schema.load(Path(read_param("schema")))
    folders = {str(name): paths.INGESTED / str(name) for name in read_param("sources")}
    pool = Pool(folders, inherited=list(read_json(paths.IMPORTS / "holdout.json").values()))
    sides = hold_out(pool.records, pool.copies, read_params(HoldoutSettings), pool.labelled, read_suggested(Path()))

    pool.write(sides.fit, paths.FIT_PHOTOS, paths.FIT_LABELS, paths.FIT_RECORDS, paths.FIT_RATINGS)
    write_json(paths.FIT_CAMERAS, declared_cameras(pool.records[sides.fit]))
    np.save(paths.FIT_HASHES, pool.training_hashes(sides))
    np.save(paths.FIT_CLUSTERS, load_records(paths.FIT_RECORDS)["cluster"].to_numpy())
    write_json(paths.FIT_SCHEMA, schema.without_names().model_dump(mode="json"))
    pool.write(sides.test, paths.TEST_PHOTOS, paths.TEST_LABELS, paths.TEST_RECORDS, paths.TEST_RATINGS)
    write_json(paths.TEST_PHOTOS.with_name("summary.json"), pool.test_summary(sides))

    problems = pool.problems(sides)
    listed = [{"source": source, "kind": problem.kind, "message": problem.message} for source, problem in problems]
    write_json(paths.AUDIT, {"sources": pool.counts(sides), "problems": listed})
    about_sides = ("split_leak", "left_out", "small_test_set", "seen_before")
    for line in summarise((problem for _, problem in problems if problem.kind in about_sides), shown=3):
        warn(line)
    print(f"{sides.fit.sum():,} photos to fit, {sides.test.sum():,} to test; {len(listed):,} notes in {paths.AUDIT}.")


if __name__ == "__main__":
    run(main)
