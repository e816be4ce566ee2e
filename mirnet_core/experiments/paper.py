"""A paper: the plans behind its tables, the rows that they give for a study, and the figures that it published."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from mirnet_core.evaluation.ablation import BASE
from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.experiments.budgets import Budget, Laptop, Toy
from mirnet_core.experiments.plan import Changes, Plan
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.networks.backbone_settings import MAE
from mirnet_core.params.sections import Params
from mirnet_core.report.paper_tables import TableSpec
from mirnet_core.settings import Strict, read_yaml

PAPERS = Path(__file__).parent / "papers"


class Shares(Strict):
    """How much of the training photos and of the labels a row learns from."""

    photos: float = 1.0
    labels: float = 1.0


@dataclass(frozen=True)
class Row:
    """One model of a paper's tables."""

    params: Params
    shares: Shares = Shares()
    teacher: Params | None = None

    def shrunk(self, budget: Budget, labelled: int, crops: int) -> Self:
        labelled = round(labelled * self.shares.photos)
        teacher = self.teacher and budget.shrink(self.teacher, labelled, crops)
        return replace(self, params=budget.shrink(self.params, labelled, crops), teacher=teacher)

    @property
    def start(self) -> str:
        """The weights that fine-tuning starts from, in a few words."""
        backbone, pretrain = self.params.backbone, self.params.pretrain
        weights = pretrain.weights if backbone.name == MAE else backbone.weights
        origin = "ImageNet" if weights == "default" or weights.endswith("in1k") else weights
        return f"{origin}, then the autoencoder" if pretrain.enabled else origin

    def by_our_protocol(self) -> Self:
        """The same networks, with the default calibration, thresholds and decoder."""
        return replace(self, params=self.params.model_copy(update={"decide": DecideSettings()}))


class Paper(Strict):
    """The content of a file in papers/. Its plans have one base, and with one fold it is scored on the test photos."""

    title: str
    source: str
    caveat: str  # where every table departs from the paper
    plans: tuple[str, ...]
    base: Changes  # on top of the plans' own
    names: dict[str, str]  # of rows that the plans call otherwise
    variants: dict[str, Changes] = {}  # that no plan has
    shares: dict[str, Shares] = {}  # further rows, with the base's settings
    laptop_steps: int  # that every row trains for at the laptop budget
    both_protocols: bool = False
    tables: dict[str, TableSpec]
    own_schema: str
    own_data: str  # what the published figures were measured on
    published: dict[str, dict[str, float]]

    @classmethod
    def find(cls, name: str) -> Self:
        return cls.parse(read_yaml(PAPERS / f"{name}.yaml"), name)

    def budget(self, name: str) -> Budget:
        return {"full": Budget(), "laptop": Laptop(steps=self.laptop_steps), "toy": Toy()}[name]

    def rows(self, current: Changes, root: Path = Path()) -> tuple[dict[str, Row], dict[str, str]]:
        """The rows for a study whose params.yaml is `current`, and the reason for each one that is left out."""
        plans = [Plan.find(name)[0] for name in self.plans]
        variants = {name: changes for plan in plans for name, changes in plan.variants.items()} | self.variants
        whole = Plan(recipe=plans[0].recipe, base=plans[0].base | self.base, variants=variants)
        settings, left_out = whole.expand(current, Path(self.plans[0]), root)
        params = {name: Params.parse(values, name) for name, values in settings.items()}
        unlabelled = any(source.role == "unlabelled" for source in params[BASE].sources.values())

        rows = {}
        for name, own in params.items():
            if own.strategies.pseudo_labels and not unlabelled:
                left_out[name] = "it needs unlabelled photos: `mirnet add NAME PATH --role unlabelled`."
            else:
                teacher = own.strategies.teacher
                rows[self.names.get(name, name)] = Row(own, teacher=params[teacher] if teacher else None)
        return rows | {name: Row(params[BASE], shares) for name, shares in self.shares.items()}, left_out

    def is_about(self, schema: Schema) -> bool:
        """Whether these are the labels of the paper's own set."""
        return set(schema.ids) == set(Schema.load(BUILT_IN / f"{self.own_schema}.yaml").ids)
