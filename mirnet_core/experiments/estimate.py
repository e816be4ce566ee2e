"""What a dry run prints: each row's time and memory on this machine. Nothing is trained, downloaded or written."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mirnet_core.errors import MirnetError
from mirnet_core.experiments.budgets import training_photos
from mirnet_core.experiments.pipeline import Pipeline
from mirnet_core.experiments.results import LABELS, TEST_LABELS, count_photos
from mirnet_core.experiments.runner import Job, Subset
from mirnet_core.imaging.io import find_photos
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.params.sections import Params
from mirnet_core.settings import read_yaml
from mirnet_core.study.estimate import PhotoCounts, duration, estimate
from mirnet_core.study.study import Study

SHARED_STAGES = ("automask", "segmenter", "masks", "correct", "crop", "pretrain", "features")
RUN_STAGES = ("train", "specialists", "decide", "evaluate")  # these loop over folds and seeds
STARTING = 10  # seconds, in which a stage imports its libraries


def study_photos(study: Study) -> PhotoCounts:
    """The photos of the study's last run or, before its first, a guess from the files of its sources."""
    if (study.root / LABELS).exists():
        labelled, fit = count_photos(study.root)
        return PhotoCounts(labelled, fit - labelled, len(LabelTable.load(study.root / TEST_LABELS).values))
    params = Params.parse(study.params.read(), study.params.path)
    counts = {"train": 0, "unlabelled": 0, "external": 0}
    for source in params.sources.values():
        if source.path.startswith("data/demo/"):
            counts[source.role] += params.demo.photos if source.role == "train" else params.demo.unlabelled
        else:
            counts[source.role] += len(find_photos(study.root / source.path))
    test = round(counts["train"] * params.holdout.test_share)
    return PhotoCounts(counts["train"] - test, counts["unlabelled"], test + counts["external"])


def print_estimate(study: Study, rows: Mapping[str, Sequence[Job]]) -> None:
    """A stage counts once, for the first row that needs it, and not at all if the study itself has run it."""
    pipeline = Pipeline.load(study.root).without(["code", "settings", "imports", "demo", "ingest"])
    photos, seen = study_photos(study), _run_by_study(study, pipeline)
    width, total = max(map(len, rows)), 0.0
    print(f"{'Row':{width}}  Pixels  Epochs     Memory       Time  Stages to run")
    for name, jobs in rows.items():
        params = Params.parse(jobs[0].settings, name)
        schema = Schema.load(study.root / params.label_schema)
        seconds, memory, stages = 0.0, 0.0, dict[str, None]()
        try:
            for job in jobs:
                for stage in _new_stages(pipeline, job, seen):
                    own = _subset_of(photos, job.subset, params) if stage in RUN_STAGES else photos
                    cost = estimate(params, schema, own, stages=[stage])[stage]
                    one_fold = stage in RUN_STAGES and job.subset.fold is not None
                    seconds += STARTING + cost.seconds / (params.split.folds if one_fold else 1)
                    memory = max(memory, cost.memory)
                    if cost.seconds:
                        stages[stage] = None
        except MirnetError as error:
            print(f"{name:{width}}  would fail: {error}")
            continue
        total += seconds
        sizes = f"{params.crop.size:6}  {params.train.epochs:6}  {memory / 2**30:5.1f} GiB"
        print(f"{name:{width}}  {sizes}  {duration(seconds):>9}  {', '.join(stages) or 'none'}")
    print(f"In all about {duration(total)}, for {photos.labelled:,} labelled photos, less any rows that have finished.")


def _subset_of(photos: PhotoCounts, subset: Subset, params: Params) -> PhotoCounts:
    """The counts of a study that would have as many training photos as `subset` leaves."""
    training = max(1, training_photos(photos.labelled, params))
    share = subset.photos * min(1, (subset.most_photos or training) / training)
    return replace(photos, labelled=round(photos.labelled * share))


def _new_stages(pipeline: Pipeline, job: Job, seen: set[str]) -> list[str]:
    """The job's costly stages that nothing in `seen` has run with the same settings. They are added to `seen`."""
    stages, values = [], partial(pipeline.values, settings=job.settings)
    for stage in (*SHARED_STAGES, *RUN_STAGES):
        signature = _signature(pipeline, stage, values, job.subset)
        if stage in pipeline.needed_for(job.last_stage) and signature not in seen:
            stages.append(stage)
            seen.add(signature)
    return stages


def _run_by_study(study: Study, pipeline: Pipeline) -> set[str]:
    lock = study.root / "dvc.lock"
    done = read_yaml(lock)["stages"] if lock.exists() else {}

    def values(stage: str) -> dict[str, Any]:
        return dict(done.get(stage, {}).get("params", {}).get("params.yaml", {}))

    return {_signature(pipeline, stage, values, Subset()) for stage in (*SHARED_STAGES, *RUN_STAGES) if stage in done}


def _signature(pipeline: Pipeline, stage: str, values: Callable[[str], dict[str, Any]], subset: Subset) -> str:
    """The settings of a stage and of all before it."""
    settings = {name: values(name) for name in pipeline.needed_for(stage)}
    return json.dumps([stage, settings, stage in RUN_STAGES and repr(subset)], sort_keys=True)
