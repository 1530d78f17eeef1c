"""Every setting, with its type, range and default."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    model_validator,
)

from anlle.lle_ops.registry import METHODS, RULES

Count = Annotated[int, Field(gt=0, strict=True)]
Seed = Annotated[int, Field(ge=0, strict=True)]
Dims = Annotated[
    list[Count],
    Field(min_length=1),
    BeforeValidator(lambda dims: [dims] if isinstance(dims, int) else dims),
    AfterValidator(lambda dims: sorted(set(dims))),
]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Source(Section):
    path: Path | None = None
    dataset: str | None = None
    samples: Count = 1000
    seed: Seed = 0

    @model_validator(mode="after")
    def _names_some_data(self) -> Self:
        if self.path is None and self.dataset is None:
            raise ValueError("set source.path to your data, or source.dataset to a named data set")
        return self


class Split(Section):
    kind: Literal["none", "per_class", "folds", "fraction"] = "none"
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
    rule: Annotated[str, AfterValidator(RULES.check)] = "adaptive"
    k: Count | None = None


class Weights(Section):
    reg: Annotated[float, Field(gt=0, strict=True)] | None = None


class Embedding(Section):
    method: Annotated[str, AfterValidator(METHODS.check)] = "lle"
    dims: Dims | None = None
    scale: bool | None = None


class Compute(Section):
    scheduler: Annotated[str, Field(pattern=r"^(threads|processes|(\w+://)?\S+:\d+)$")] = "threads"
    memory: Annotated[ByteSize, Field(ge=16_000_000)] = ByteSize(2_000_000_000)
    workers: Count | None = None
    block_rows: Count | None = None


class Config(Section):
    # Prefect refuses these characters in a deployment's name.
    name: Annotated[str, Field(pattern=r"^[^/%&><]+$")]
    source: Source
    split: Split = Split()
    neighbors: Neighbors = Neighbors()
    weights: Weights = Weights()
    embedding: Embedding = Embedding()
    compute: Compute = Compute()
