"""What `mirnet reproduce` runs in a study: every row of a paper, and then its page.

python -m stages.support.reproducing PAPER BUDGET [--dry-run]
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock

from mirnet_core.errors import MirnetError, is_full_disk
from mirnet_core.evaluation.comparison import Result
from mirnet_core.experiments.budgets import BUDGETS
from mirnet_core.experiments.paper import Paper, Row
from mirnet_core.files import read_json
from mirnet_core.labels.schema import Schema
from mirnet_core.networks.devices import training_environment
from mirnet_core.params.sections import Params
from mirnet_core.progress import warn
from mirnet_core.report.paper import About, write_paper
from mirnet_core.report.paper_tables import Findings
from mirnet_core.settings import read_yaml
from stages.support import paths
from stages.support.estimating import print_estimate
from stages.support.resuming import scratch
from stages.support.running import PARAMS, explaining_failure
from stages.support.trials import Trial, Workspace
from stages.support.unlabelled import has_labels


class Reproduction:
    """A paper's rows for this study, at one budget."""

    def __init__(self, name: str, budget: str) -> None:
        self.paper, self.budget, self.folder = Paper.find(name), BUDGETS[budget], paths.PAPERS / name
        self.command = f"mirnet reproduce {name}" + f" --budget {budget}" * (budget != "full")
        self.study = Params.parse(current := read_yaml(PARAMS), PARAMS)
        self.schema = Schema.load(Path(self.study.label_schema))
        self.rows, self.left_out = self.paper.rows(current, self.budget)
        self.failed: dict[str, str] = {}
        base = next(iter(self.rows.values())).params
        self.folds, count = base.split.folds, base.split.folds * len(base.train.seeds)
        self.runs = min(count, self.budget.runs or count)
        for row, reason in self.left_out.items():
            warn(f"{row}: left out, since {reason}")

    def estimate(self) -> None:
        print(self.budget.rule)
        print_estimate(self.rows, self.runs, self.schema, self.budget.photos)

    def run(self) -> None:
        if not has_labels():
            raise MirnetError("No training photo has a label. Add a labelled source with `mirnet add NAME PATH`.")
        if self.study.distributed.total > 1:
            warn("params.yaml, distributed: a paper's rows train in one process.")
        home = scratch("papers") / self.folder.name
        with FileLock(home.with_suffix(".lock")):
            workspace = Workspace(home, self.budget.photos)
            trials = {name: self._trials(workspace, row) for name, row in self.rows.items()}
            # A row that the system killed for its memory would be killed again, so it waits for the others' page.
            waiting = {name for name, runs in trials.items() if any(t.was_killed for run in runs for t in run)}
            for names in (
                [name for name in trials if name not in waiting],
                [name for name in trials if name in waiting],
            ):
                if names:
                    self._train(trials, names)
                    self._write(trials)
            if not self.failed:
                workspace.clear("crops")
        print(f"Open {self.folder / 'index.html'}. Its tables lie beside it.")
        if self.failed:
            raise MirnetError(f"These rows failed, and the tables lack them: {', '.join(self.failed)}.")

    def _trials(self, workspace: Workspace, row: Row) -> list[list[Trial]]:
        """By run, and then by protocol."""
        protocols = [row, row.by_our_protocol()] if self.paper.both_protocols else [row]
        return [[Trial(workspace, each, number) for each in protocols] for number in range(self.runs)]

    def _train(self, trials: Mapping[str, list[list[Trial]]], names: list[str]) -> None:
        for number in range(self.runs):
            for name in names:
                if name in self.failed or all(trial.is_done for trial in trials[name][number]):
                    continue
                print(f"Run {number + 1} of {self.runs}: {name}", flush=True)
                try:
                    for trial in trials[name][number]:
                        trial.result()
                except Exception as error:  # whatever stops one row must not lose the others
                    if is_full_disk(error):
                        raise
                    self.failed[name] = str(error) if isinstance(error, MirnetError) else repr(error)
                    warn(f"{name} failed: {self.failed[name]}")
            needed = [trial for name, runs in trials.items() if name not in self.failed for trial in runs[number]]
            if needed and all(trial.is_done for trial in needed):
                needed[0].workspace.clear(needed[0].models)

    def _write(self, trials: Mapping[str, list[list[Trial]]]) -> None:
        results: dict[str, Result] = {}
        ours: dict[str, Result] = {}
        remarks = {name: f"left out, since {reason}" for name, reason in self.left_out.items()}
        for name, runs in trials.items():
            if not all(trial.is_done for run in runs for trial in run):
                remarks[name] = f"failed. {self.failed[name]}" if name in self.failed else "not finished."
                continue
            for found, own in zip((results, ours), zip(*runs, strict=True), strict=False):
                found[name] = Result(own[0].schema, *zip(*(trial.result() for trial in own), strict=True))
            if self.rows[name].params.specialists.count and (idle := (results[name].figures["specialists"] == 0).sum()):
                remarks[name] = f"in {idle} of {self.runs} runs nothing was weak enough for a further model."
        synthetic = read_json(paths.TEST_SUMMARY)["synthetic"]
        published = self.paper.published if self.paper.is_about(self.schema) and not synthetic else {}
        about = About(
            title=self.paper.title,
            source=self.paper.source,
            command=self.command,
            caveats=self._caveats(results, synthetic),
            setting=self._setting(),
            published=self.paper.own_data,
            remarks=remarks,
            failed=list(self.failed),
        )
        write_paper(self.paper.tables, Findings(self.schema, results, ours, self.folds, published), about, self.folder)

    def _caveats(self, results: Mapping[str, Result], synthetic: bool) -> list[str]:
        photos = [len(run) for result in list(results.values())[:1] for run in result.runs] or [0]
        scored, unit = f"Scored on {photos[0]:,} test photos", "seeds"
        if self.folds > 1:
            scored, unit = f"Scored on {sum(photos):,} out-of-fold photos", f"of {self.folds} folds"
        scored += f", as mean ± sd over {self.runs} {unit}." if self.runs > 1 else ", from one run."
        notes = [each["note"] for each in read_json(paths.AUDIT)["sources"].values() if each["role"] == "train"]
        return [
            *["Synthetic data: no evidence of accuracy."] * synthetic,
            scored,
            self.budget.rule,
            self.paper.caveat,
            *filter(None, notes),
        ]

    def _setting(self) -> list[str]:
        segmenter, environment = self.study.segmenter, training_environment()
        masks = f"that of the bundle {segmenter.from_bundle}" if segmenter.from_bundle else segmenter.model
        return [
            f"All rows share the study's test photos, colour correction and segmenter ({masks}).",
            f"This page was made on {environment['device']}, in {environment['precision']}.",
        ]


def main() -> None:
    name, budget, *flags = sys.argv[1:]
    with explaining_failure():
        reproduction = Reproduction(name, budget)
        if "--dry-run" in flags:
            reproduction.estimate()
        else:
            reproduction.run()


if __name__ == "__main__":
    main()
