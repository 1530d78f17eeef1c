"""The stage graph, declared once. Keys, the flow, `plan` and `inspect` all derive from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from anlle.configs.schema import Config, Target
from anlle.lle_ops.valid_settings import (
    ALL_PAIRS_RULES,
    GRANTING_RULES,
    LABEL_RULES,
    RULE_SETTINGS,
    TANGENT_METHODS,
    fewest_neighbors,
    rules_with,
)
from anlle.store.keys import stage_key
from anlle.tasks.checks.registry import check_settings
from anlle.tasks.features.vectors import feature_settings

Settings = dict[str, Any]


@dataclass(frozen=True)
class Facts:
    """All that a key may depend on besides other keys. `content` holds the source's digests."""

    config: Config
    content: Mapping[str, Any]

    def read(self, *keys: str) -> Settings:
        """Config values by key. Unset ones are left out, so a new setting changes no old key."""
        sections = self.config.model_dump(mode="json")
        values = {key: sections[key.split(".")[0]][key.split(".")[1]] for key in keys}
        return {key: value for key, value in values.items() if value is not None}


@dataclass(frozen=True)
class Stage:
    """`compute` is in the module of the stage's name. Raise `version` when its result changes."""

    name: str
    version: int
    inputs: tuple[str, ...] | Callable[[Config], tuple[str, ...]]
    settings: Callable[[Facts], Settings] = lambda facts: {}
    per_fold: bool = False


@dataclass(frozen=True)
class Step:
    """A stage, for one fold if the split has several and the stage differs between them."""

    name: str
    fold: int | None = None

    @property
    def label(self) -> str:
        return self.name if self.fold is None else f"{self.name} (fold {self.fold})"


def _split_inputs(config: Config) -> tuple[str, ...]:
    return ("ingest", "catalog") if config.split.deals_inputs else ("ingest",)


def _split_settings(facts: Facts) -> Settings:
    own = {
        "none": (),
        "source": (),
        "per_class": ("split.seed", "split.train", "split.test"),
        "folds": ("split.seed", "split.folds"),
        "fraction": ("split.seed", "split.fraction"),
    }
    return facts.read("split.kind", *own[facts.config.split.kind])


def _distance_settings(facts: Facts) -> Settings:
    """Rules that look at few candidates share one search, so changing the rule reuses it."""
    neighbors = facts.config.neighbors
    if neighbors.rule in ALL_PAIRS_RULES:
        return {"candidates": "all"}
    k = neighbors.k if neighbors.rule in rules_with("k") and neighbors.k else 0
    search = {} if neighbors.search == "exact" else facts.read("neighbors.search")
    return {"candidates": "nearest", "at_least": max(32, 1 << (k - 1).bit_length()), **search}


def _neighbor_inputs(config: Config) -> tuple[str, ...]:
    reads_labels = config.neighbors.supervision or config.neighbors.rule in LABEL_RULES
    return ("ingest", "split", "distances", *(["catalog"] if reads_labels else []))


def _neighbor_settings(facts: Facts) -> Settings:
    neighbors = facts.config.neighbors
    own = list(RULE_SETTINGS.get(neighbors.rule, ()))
    own += ["supervision"] if neighbors.supervision else []
    settings = facts.read("neighbors.rule", *(f"neighbors.{name}" for name in own))
    fewest = fewest_neighbors(facts.config.embedding.method, max(_plane_dims(facts), default=0))
    # The adaptive rule always grants this many, so most methods share its neighbours.
    grants_more = neighbors.rule in GRANTING_RULES and fewest > 8
    return settings | ({"fewest": fewest} if grants_more else {})


def _plane_dims(facts: Facts) -> list[int]:
    """The dimensions, the map's among them, for which a tangent method needs a matrix each."""
    embedding = facts.config.embedding
    return sorted({2, *(embedding.dims or [])}) if embedding.method in TANGENT_METHODS else []


def _matrix_settings(facts: Facts) -> Settings:
    dims = _plane_dims(facts)
    return facts.read("embedding.method") | ({"dimensions": dims} if dims else {})


def _eigen_settings(facts: Facts) -> Settings:
    dims = facts.config.embedding.dims or _plane_dims(facts)
    return {"dimension": max(*dims, 2)} if dims else {}


STAGES = {
    stage.name: stage
    for stage in (
        Stage("ingest", 1, (), lambda facts: {"content": facts.content["samples"]}),
        Stage("catalog", 1, ("ingest",), lambda facts: {"content": facts.content["catalog"]}),
        Stage("split", 1, _split_inputs, _split_settings),
        Stage(
            "features",
            1,
            ("ingest",),
            lambda facts: feature_settings(facts.config, facts.content["shape"]),
        ),
        Stage("distances", 1, ("features", "split"), _distance_settings),
        Stage("neighbors", 2, _neighbor_inputs, _neighbor_settings, per_fold=True),
        Stage("weights", 1, ("neighbors",), lambda facts: facts.read("weights.reg"), per_fold=True),
        Stage("matrix", 1, ("neighbors", "weights"), _matrix_settings, per_fold=True),
        Stage("eigen", 1, ("neighbors", "matrix"), _eigen_settings, per_fold=True),
        Stage(
            "project",
            1,
            ("ingest", "split", "distances", "neighbors", "weights", "eigen"),
            lambda facts: facts.read("embedding.dims", "embedding.scale"),
            per_fold=True,
        ),
        Stage("align", 1, ("project",), per_fold=True),
        Stage("quality", 1, ("project",)),
        Stage("evaluate", 1, ("ingest", "catalog", "split", "distances", "project")),
        Stage("convex", 2, ("ingest", "split", "features", "distances")),
        Stage("arrivals", 1, ("ingest", "neighbors", "convex")),
        Stage("map", 1, ("convex", "align"), lambda facts: facts.read("map.method")),
        Stage("suggest", 1, ("catalog", "split", "convex", "map")),
        Stage("findings", 1, ("catalog", "split", "convex", "suggest"), lambda _: check_settings()),
    )
}
# The last stages of each target. It needs these, and all that they are computed from.
TARGETS: dict[Target, tuple[str, ...]] = {
    "embedding": ("align", "quality", "evaluate"),
    "map": ("map",),
    "findings": ("arrivals", "findings"),
}
# What is built on the convex weights. A study needs none of it, and the first release had none.
ANSWERS = ("convex", "arrivals", "map", "suggest", "findings")
# The stages that the `place` policy keeps from an earlier run.
FIT = ("distances", "neighbors", "weights", "matrix", "eigen")


def steps_of(config: Config) -> list[Step]:
    """Every step, in running order."""
    folds = range(1, config.split.n_folds + 1)
    return [
        step
        for name, stage in STAGES.items()
        for step in (
            [Step(name, fold) for fold in folds]
            if stage.per_fold and len(folds) > 1
            else [Step(name)]
        )
    ]


def needs(step: Step, config: Config) -> list[Step]:
    """The steps that `step` reads: those of its own fold or, if it has none, of all folds."""
    inputs = STAGES[step.name].inputs
    names = inputs(config) if callable(inputs) else inputs
    return [
        other
        for other in steps_of(config)
        if other.name in names and (None in (step.fold, other.fold) or step.fold == other.fold)
    ]


@dataclass(frozen=True)
class Recipe:
    """What stands behind a step's key. It is stored with the result."""

    stage: str
    version: int
    settings: Settings
    inputs: dict[str, list[str]]

    @classmethod
    def of(cls, step: Step, facts: Facts, keys: Mapping[Step, str]) -> "Recipe":
        stage = STAGES[step.name]
        inputs: dict[str, list[str]] = {}
        for need in needs(step, facts.config):
            inputs.setdefault(need.name, []).append(keys[need])
        fold = {} if step.fold is None else {"fold": step.fold}
        return cls(stage.name, stage.version, stage.settings(facts) | fold, inputs)

    @property
    def key(self) -> str:
        return stage_key(self.stage, self.version, self.settings, self.inputs)
