"""Every setting, with its type, range and default."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from anlle.configs.addresses import bucket_address
from anlle.configs.schedule import Schedule
from anlle.configs.section import Section
from anlle.lle_ops.blocks.samples import MOST_SAMPLES
from anlle.lle_ops.registry import METHODS, METRICS, RULES
from anlle.lle_ops.scores.surfaces import ROLL_HEIGHT, SURFACES
from anlle.lle_ops.valid_settings import (
    IMAGE_METRICS,
    RULE_SETTINGS,
    require_meaningful,
    rules_with,
)

LABEL_WORDS = ("folders", "none")
# The values of `features.model` that are no model's name or folder.
AUTO, BUILTIN, PIXELS = MODEL_WORDS = ("auto", "builtin", "pixels")

Target = Literal["embedding", "map", "findings"]
TARGETS: tuple[Target, ...] = get_args(Target)

Count = Annotated[int, Field(gt=0, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Seed = Annotated[int, Field(ge=0, strict=True)]
Dims = Annotated[
    list[Count],
    Field(min_length=1),
    BeforeValidator(lambda dims: [dims] if isinstance(dims, int) else dims),
    AfterValidator(lambda dims: sorted(set(dims))),
]
Texts = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda texts: texts if isinstance(texts, list | tuple) else [texts]),
]
Targets = Annotated[
    tuple[Target, ...],
    Field(min_length=1),
    BeforeValidator(lambda given: re.findall(r"\w+", given) if isinstance(given, str) else given),
    AfterValidator(lambda given: tuple(each for each in TARGETS if each in given)),
]
Size = Annotated[
    tuple[Count, Count],
    BeforeValidator(lambda size: (size, size) if isinstance(size, int) else size),
]


def _place(given: object) -> Path | str:
    if not isinstance(given, str | Path):
        raise ValueError(f"give a path or an s3:// address, not {given!r}.")
    return bucket_address(given) or Path(given)


# A path on disk, or an address in a bucket.
Place = Annotated[Path | str, PlainValidator(_place), PlainSerializer(str, when_used="json")]


def _matching(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{advice}, not {text!r}.")
        return text

    return AfterValidator(check)


def _strength(value: object) -> object:
    if value != "auto" and not (isinstance(value, int | float) and 0 <= value <= 1e6):
        raise ValueError(f"give a strength from 0 up, such as 0.3, or 'auto', not {value!r}.")
    return value


def _pattern(pattern: str) -> str:
    try:
        if not re.compile(pattern).groups:
            raise ValueError(f"put brackets in it, as in '^([a-z]+)_', unlike {pattern!r}.")
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}.") from None
    return pattern


def _rising(levels: tuple[float, float]) -> tuple[float, float]:
    if levels[0] >= levels[1]:
        raise ValueError(f"give [black, white] with black below white, not {list(levels)}.")
    return levels


def _enough_memory(size: ByteSize) -> ByteSize:
    if size < 16_000_000:
        raise ValueError(f"give at least 16MB, with its unit, not {size.human_readable(True)}.")
    return size


class Source(Section):
    """The data to read, and where its labels and ids come from."""

    path: Place | None = None
    dataset: str | None = None
    samples: Annotated[Count, Field(le=MOST_SAMPLES)] = 1000
    seed: Seed = 0
    noise: Annotated[float, Field(ge=0, strict=True)] = 0.0
    strays: Annotated[float, Field(ge=0, le=1)] = 0.0
    height: Annotated[float, Field(gt=0, strict=True)] = ROLL_HEIGHT
    size: Size | None = None
    color: Literal["grey", "rgb"] | None = None
    labels: str | None = None
    variable: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    label_pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    exclude: Texts | None = None
    metadata: Place | None = None
    part_column: str | None = None
    group_column: str | None = None
    group_pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    unlabelled: Texts | None = None
    samples_axis: Annotated[int, Field(strict=True)] | None = None
    drop_columns: Texts = ()
    missing: Literal["error", "skip"] = "error"
    range: Annotated[tuple[float, float], AfterValidator(_rising)] | None = None
    corrections: Place | None = None
    keep_pixels: bool | None = None
    max_unreadable: Annotated[float, Field(ge=0, le=1)] = 0.2
    max_missing: Annotated[float, Field(ge=0, le=1)] | None = None

    @model_validator(mode="after")
    def _names_some_data(self) -> Self:
        if self.path is None and self.dataset is None:
            raise ValueError("set source.path to your data, or source.dataset to a named data set")
        if self.dataset is not None and isinstance(self.path, str):
            raise ValueError("a named data set is read from disk: unset source.dataset or its path")
        if self.label_pattern is not None and self.labels is not None:
            raise ValueError("set source.labels or source.label_pattern, not both")
        if self.group_pattern is not None and self.group_column is not None:
            raise ValueError("set source.group_column or source.group_pattern, not both")
        return self

    @property
    def label_table(self) -> Path | str | None:
        return None if self.labels is None or self.labels in LABEL_WORDS else _place(self.labels)

    @property
    def inputs(self) -> list[Path | str]:
        """The user's files and folders that a run reads."""
        data = None if self.dataset else self.path
        return [each for each in (data, self.label_table, self.metadata, self.corrections) if each]

    @property
    def has_own_labels(self) -> bool:
        """Whether the labels are those that the data comes with."""
        return self.labels in (None, "folders")

    @property
    def guesses_labels(self) -> bool:
        """Whether the config leaves it open where the labels come from."""
        return self.labels is None and self.label_pattern is None

    @property
    def has_groups(self) -> bool:
        return self.group_column is not None or self.group_pattern is not None


class Features(Section):
    """How a sample becomes a vector: its own values or a pretrained model's, then a metric."""

    # Records of anlle 0.1 have null for pixels.
    model: Annotated[str, BeforeValidator(lambda model: PIXELS if model is None else model)] = AUTO
    metric: Annotated[str, AfterValidator(METRICS.check)] = "euclidean"
    precision: Literal["float32", "bfloat16"] = "float32"
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"

    @property
    def has_named_model(self) -> bool:
        """Whether the model is one from the hub or a folder, which torch runs."""
        return self.model not in MODEL_WORDS

    @model_validator(mode="after")
    def _metric_suits_the_features(self) -> Self:
        if self.model not in (AUTO, PIXELS) and self.metric in IMAGE_METRICS:
            raise ValueError(
                f"the {self.metric!r} metric compares pixels, and a model's features are none. "
                "Use 'cosine' or 'euclidean'."
            )
        return self


class Split(Section):
    """Which samples are fitted, and which are held out to be tested."""

    kind: Literal["none", "per_class", "folds", "fraction", "source"] = "none"
    seed: Seed | None = None
    train: Count = 100
    test: Count | None = None
    folds: Annotated[int, Field(ge=2, le=100, strict=True)] = 10
    fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2

    @property
    def n_folds(self) -> int:
        return self.folds if self.kind == "folds" else 1

    @property
    def by_label(self) -> bool:
        return self.kind in ("per_class", "folds")


class Neighbors(Section):
    """The rule that chooses each sample's neighbours, and the search for candidates."""

    rule: Annotated[str, AfterValidator(RULES.check)] = "adaptive"
    k: Count | None = None
    radius: Positive | None = None
    t: Positive | None = None
    supervision: Annotated[float | Literal["auto"], BeforeValidator(_strength)] = 0.0
    search: Literal["exact", "approximate"] = "exact"


class Weights(Section):
    """The regulariser of the reconstruction weights; by default, the rule's."""

    reg: Positive | None = None


class Embedding(Section):
    """The method that turns the neighbour graph into coordinates, and their dimensions."""

    method: Annotated[str, AfterValidator(METHODS.check)] = "lle"
    dims: Dims | None = None
    scale: bool | None = None


class Map(Section):
    method: Literal["auto", "neighbors", "embedding"] = "auto"


class Stages(Section):
    """The results that a run is for. It computes only the stages that those need."""

    targets: Targets = TARGETS


class Update(Section):
    """Whether a changed collection is fitted anew, or its new samples are only placed."""

    policy: Literal["exact", "place"] = "exact"
    refit_share: Annotated[float, Field(gt=0, le=1)] = 0.1
    refit_drift: Annotated[float, Field(gt=1)] = 1.5


class Output(Section):
    """The folder that receives each run's export, report and status."""

    dir: Place | None = None
    formats: tuple[Literal["csv", "npz", "parquet"], ...] = ("csv", "npz")


class Retention(Section):
    """How many finished runs of this config's name the store keeps; by default, all."""

    keep: Count | None = None


class Compute(Section):
    """Where jobs run, and in how much memory. None of it is part of a cache key."""

    scheduler: Annotated[
        str,
        _matching(
            r"threads|processes|\S+:\d+", "use threads, processes or a Dask scheduler's address"
        ),
    ] = "threads"
    memory: Annotated[ByteSize, AfterValidator(_enough_memory)] = ByteSize(2_000_000_000)
    workers: Count | None = None
    block_rows: Count | None = None


class Config(Section):
    """All the settings of a run. Runs with the same `name` form one history."""

    # Prefect refuses these characters in a deployment's name.
    name: Annotated[str, _matching(r"[^/%&><]+", "use a name that is not empty, without / % & > <")]
    source: Source
    features: Features = Features()
    split: Split = Split()
    neighbors: Neighbors = Neighbors()
    weights: Weights = Weights()
    embedding: Embedding = Embedding()
    map: Map = Map()
    stages: Stages = Stages()
    update: Update = Update()
    schedule: Schedule = Schedule()
    output: Output = Output()
    retention: Retention = Retention()
    compute: Compute = Compute()

    @property
    def deals_inputs(self) -> bool:
        """Whether the split goes by what the catalog says of each input, not by content alone."""
        by_group = self.split.kind == "fraction" and self.source.has_groups
        return self.split.by_label or self.split.kind == "source" or by_group

    @model_validator(mode="after")
    def _placing_suits_the_split(self) -> Self:
        if self.update.policy == "place" and self.deals_inputs:
            raise ValueError(
                "update.policy = 'place' keeps an earlier fit, whose very samples a split by label "
                "or part could then test. Set split.kind to 'none' or, without groups, 'fraction'."
            )
        return self

    @model_validator(mode="after")
    def _has_a_meaning(self) -> Self:
        require_meaningful(
            rule=self.neighbors.rule,
            method=self.embedding.method,
            search=self.neighbors.search,
            supervised=bool(self.neighbors.supervision),
            dimension=max([2, *(self.embedding.dims or [])]),
        )
        return self

    @property
    def asks_for_pixels(self) -> bool:
        """Whether the settings rule out a model, whatever the source holds."""
        source = self.source
        is_fixed = (
            source.dataset or source.size or source.color or self.features.metric in IMAGE_METRICS
        )
        return self.features.model == PIXELS or (self.features.model == AUTO and bool(is_fixed))

    def model_for(self, shape: Sequence[int]) -> str:
        """`features.model` for samples of this shape, with "auto" decided.

        Under "auto", image files come in colour unless they are grey and of one small size.
        """
        if self.features.model != AUTO:
            return self.features.model
        is_colour = len(shape) == 3 and shape[2] in (3, 4)
        return BUILTIN if is_colour and not self.asks_for_pixels else PIXELS

    def idle_settings(self) -> list[str]:
        """A warning for each setting that was given, but that the rest of the config ignores."""
        warnings = []
        for key, (switch, *values) in _ONLY_WITH.items():
            section, name = key.split(".")
            own = getattr(self, section)
            if name in own.model_fields_set and getattr(own, switch) not in values:
                wanted = " or ".join(map(repr, values))
                warnings.append(f"{key} has no effect unless {section}.{switch} is {wanted}.")
        if not self.features.has_named_model:
            given = sorted(self.features.model_fields_set & {"precision", "device"})
            warnings += [
                f"features.{name} has no effect unless features.model names a model."
                for name in given
            ]
        if self.asks_for_pixels and self.source.keep_pixels is not None:
            warnings.append("source.keep_pixels has no effect unless features.model is a model.")
        return warnings


_ONLY_WITH: dict[str, tuple[str, ...]] = {
    **{f"source.{name}": ("dataset", *SURFACES) for name in ("samples", "seed", "noise", "strays")},
    "source.height": ("dataset", "swiss-roll"),
    **{
        f"neighbors.{name}": ("rule", *rules_with(name))
        for names in RULE_SETTINGS.values()
        for name in names
    },
    "update.refit_share": ("policy", "place"),
    "update.refit_drift": ("policy", "place"),
    "split.seed": ("kind", "per_class", "folds", "fraction"),
    "split.train": ("kind", "per_class"),
    "split.test": ("kind", "per_class"),
    "split.folds": ("kind", "folds"),
    "split.fraction": ("kind", "fraction"),
}
