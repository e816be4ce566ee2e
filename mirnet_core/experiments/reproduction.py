"""What `mirnet reproduce` does: run a paper's rows on a study, and write its page."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.comparison import Result
from mirnet_core.experiments.paper import Paper, Row
from mirnet_core.experiments.plan import PREPARATION, Changes
from mirnet_core.experiments.results import count_photos, read_result, training_sources
from mirnet_core.experiments.runner import Job, Runner, Subset
from mirnet_core.experiments.snapshot import Snapshot
from mirnet_core.inference.overwriting import Output
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import merged
from mirnet_core.params.sections import Params
from mirnet_core.progress import warn
from mirnet_core.report.paper import About, file_names, paper_files
from mirnet_core.report.paper_tables import Findings
from mirnet_core.study.study import Study

# No table reads these, and they take time.
UNUSED = {"familiarity": {"false_alarms": 0.0}, "robustness": {"photos": 0}}


class Reproduction:
    """A paper's rows for one study, at one budget."""

    def __init__(self, study: Study, name: str, budget: str, runs: int | None = None) -> None:
        self.study, self.paper = study, Paper.find(name)
        self.budget, self.folder = self.paper.budget(budget), study.root / "metrics/papers" / name
        self.command = f"mirnet reproduce {name}"
        if budget != "full":
            self.command += f" --budget {budget}"
        if runs:
            self.command += f" --runs {runs}"
        self.current = study.params.read()
        self.params = Params.parse(self.current, study.params.path)
        self.schema = Schema.load(study.root / self.params.label_schema)
        self.rows, self.left_out = self.paper.rows(self.current, study.root)
        self.base = next(iter(self.rows.values())).params
        self.folds = self.base.split.folds
        published_runs = self.folds * len(self.base.train.seeds)
        self.runs = runs or self.budget.runs or published_runs
        if self.runs > published_runs:
            raise MirnetError(f"--runs {runs}: the paper has {published_runs}. Give at most that.")
        self.failed: list[str] = []
        for row, reason in self.left_out.items():
            warn(f"{row}: left out, since {reason}")

    def run(self, wanted: Collection[str], force: bool = False) -> None:
        """Train the `wanted` rows that have not finished, and write the page of all rows that have."""
        output, names = Output("", self.folder, force), file_names(self.paper.tables)
        output.protect(self.folder / name for name in names)
        if self.params.distributed.total > 1:
            warn("params.yaml, distributed: a paper's rows train in one process.")
        data = self.current | {"split": self.base.split.model_dump()}
        with Snapshot.take(self.study, f"reproduce-{self.folder.name}", data) as snapshot:
            runner = Runner(snapshot)
            self.shrink(*count_photos(snapshot.root))
            try:
                for name in wanted:
                    self._train(runner, name)
            finally:
                if files := self._files(runner):
                    output.write_texts(files, earlier=names)
                    print(f"Open {self.folder / 'index.html'}. Its tables lie beside it.")
        if self.failed:
            raise MirnetError(f"These rows failed, and the tables lack them: {', '.join(self.failed)}.")
        if not files:
            raise MirnetError(
                f"No row of `{self.command}` has finished on this data and code, so nothing was written. "
                "Give the same --budget and --runs as when the rows were trained."
            )

    def shrink(self, labelled: int, crops: int) -> None:
        """Apply the budget, whose epochs depend on the numbers of labelled and of all fit photos."""
        self.rows = {name: row.shrunk(self.budget, labelled, crops) for name, row in self.rows.items()}

    def jobs(self, row: Row) -> list[Job]:
        """A job for each seed, with all its folds, which calibrate one another as in a study or an ablation.

        A fold is a job of its own where only some are wanted, or where each needs its own teacher.
        """
        together = self.folds > 1 and self.runs % self.folds == 0 and not row.teacher
        jobs = []
        for number in range(0, self.runs, self.folds if together else 1):
            position, fold = divmod(number, self.folds)
            seed = {"train": {"seeds": [row.params.train.seeds[position]]}}
            job = Job(
                settings=merged(self._settings(row.params), seed),
                subset=Subset(None if together else fold, self.budget.photos, row.shares.photos, row.shares.labels),
                teacher=merged(self._settings(row.teacher), seed) if row.teacher else None,
                last_stage="evaluate" if self.folds == 1 else "validate",
            )
            jobs.append(job)
        return jobs

    def _settings(self, params: Params) -> Changes:
        """All rows share the study's own masks and colour correction."""
        shared = {key: self.current[key] for key in (*PREPARATION, "sources")}
        return dict(merged(params.model_dump(mode="json", by_alias=True) | shared, UNUSED))

    def all_jobs(self, name: str) -> dict[str, list[Job]]:
        """The jobs behind a row: its `own`, those by our protocol (`ours`), and those that score its `teacher`."""
        row = self.rows[name]
        own = self.jobs(row)
        jobs = {"own": own}
        if self.paper.both_protocols:
            jobs["ours"] = self.jobs(row.by_our_protocol())
        if row.teacher:
            jobs["teacher"] = [replace(job, settings=job.teacher, teacher=None) for job in own if job.teacher]
        return jobs

    def _train(self, runner: Runner, name: str) -> None:
        runs = list(zip(*self.all_jobs(name).values(), strict=True))
        try:
            for number, jobs in enumerate(runs, 1):
                missing = {runner.folder(job): job for job in jobs if not runner.folder(job).exists()}
                if missing:
                    print(f"Run {number} of {len(runs)}: {name}")
                for job in missing.values():
                    runner.run(job)
        except MirnetError as error:
            warn(f"{name}: {error} The other rows go on.")
            self.failed.append(name)

    def _files(self, runner: Runner) -> dict[str, str]:
        """The page and the tables of the rows that have finished. With no such row, there are no files."""
        results: dict[str, Result] = {}
        ours: dict[str, Result] = {}
        teachers: dict[str, Result] = {}
        remarks = {name: f"left out, since {reason}" for name, reason in self.left_out.items()}
        for name, row in self.rows.items():
            folders = {kind: list(map(runner.folder, jobs)) for kind, jobs in self.all_jobs(name).items()}
            if not all(folder.exists() for each in folders.values() for folder in each):
                remarks[name] = "failed, and the command printed why." if name in self.failed else "not run yet."
                continue
            results[name] = read_result(folders["own"])
            ours[name] = read_result(folders["ours"]) if "ours" in folders else results[name]
            if row.teacher:
                teachers[name] = read_result(folders["teacher"])
            without_specialists = (results[name].figures["specialists"] == 0).sum()
            if row.params.specialists.count and without_specialists:
                remarks[name] = (
                    f"in {without_specialists} of {self.runs} runs nothing was weak enough for a further model."
                )
        if not results:
            return {}
        sources = list(training_sources(runner.snapshot.root).values())
        synthetic = any(source["synthetic"] for source in sources)
        published = self.paper.published if self.paper.is_about(self.schema) and not synthetic else {}
        starts = {name: row.start for name, row in self.rows.items()}
        findings = Findings(self.schema, results, ours, self.folds, published, starts, teachers)
        return paper_files(self.paper.tables, findings, self._about(results, remarks, sources))

    def _about(self, results: dict[str, Result], remarks: dict[str, str], sources: list[dict[str, Any]]) -> About:
        segmenter = self.params.segmenter
        masks = f"that of the bundle {segmenter.from_bundle}" if segmenter.from_bundle else segmenter.model
        return About(
            title=self.paper.title,
            source=self.paper.source,
            command=self.command,
            caveats=[
                *["Synthetic data: no evidence of accuracy."] * any(source["synthetic"] for source in sources),
                self._scored_on(next(iter(results.values()))),
                self.budget.rule,
                self.paper.caveat,
                *(source["note"] for source in sources if source["note"]),
            ],
            setting=[f"All rows share the study's test photos, colour correction and segmenter ({masks})."],
            published=self.paper.own_data,
            remarks=remarks,
            failed=self.failed,
        )

    def _scored_on(self, result: Result) -> str:
        photos, unit = f"{len(result.runs[0]):,} test photos", "seeds"
        if self.folds > 1:
            photos, unit = f"{sum(map(len, result.runs)):,} out-of-fold photos", f"of {self.folds} folds"
        spread = f"as mean ± sd over {self.runs} {unit}" if self.runs > 1 else "from one run"
        return f"Scored on {photos}, {spread}."
