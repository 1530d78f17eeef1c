"""Reading a run."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.errors import InputError, unknown
from anlle.lle_ops.rows import Array
from anlle.lle_ops.samples import lookup
from anlle.store.groups import Group
from anlle.store.records import RunRecord
from anlle.store.store import Store, store_path
from anlle.tasks.graph import STAGES
from anlle.tasks.layout import Role

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from anlle.tasks.embedding import Embedded


def open_run(store: str | Path | None = None, run: str | None = None, *, fold: int = 1) -> "Run":
    """Open a run by id or config name; by default the latest. Nothing is read until asked for."""
    opened = Store(store_path(store))
    return Run(opened, opened.runs.find(run), fold)


@dataclass(frozen=True)
class Run:
    """One run's results. Per-sample values have one row for each of `ids`, in source order."""

    store: Store
    record: RunRecord
    fold: int = 1

    def __post_init__(self) -> None:
        split = self.record.config["split"]
        n_folds = split["folds"] if split["kind"] == "folds" else 1
        if not 1 <= self.fold <= n_folds:
            raise InputError(f"The fold must be between 1 and {n_folds}, not {self.fold}.")

    def stage(self, name: str) -> Group:
        """A stage's arrays, lazily, and its `attrs`."""
        keys = self.record.stage_keys
        if key := keys.get((name, None)) or keys.get((name, self.fold)):
            return self.store.stage(name, key)
        if name not in STAGES:
            raise unknown("stage", name, STAGES)
        raise InputError(f"Run {self.record.run} ({self.record.state}) has no {name} stage.")

    @cached_property
    def entries(self) -> Array:
        """The rows of the catalog that the split uses."""
        split = self.stage("split")
        if "entry_role" in split:
            return np.flatnonzero(split["entry_role"][self.fold - 1] != Role.UNUSED)
        return np.arange(len(self.stage("catalog")["ids"]))

    @cached_property
    def ids(self) -> Array:
        return self.stage("catalog")["ids"][self.entries]

    @cached_property
    def labels(self) -> Array:
        """Empty where a sample has none."""
        return self.stage("catalog")["labels"][self.entries]

    @property
    def dims(self) -> list[int]:
        return list(self.stage("project").attrs["dims"])

    def embedding(self, dims: int | None = None) -> Array:
        """(n_samples, dims) coordinates; by default in the largest dimension."""
        return self.stage("align")[f"coordinates_{self._stored(dims)}"][self._rows]

    def embed(self, data: "str | Path | ArrayLike", dims: int | None = None) -> "Embedded":
        """Place new samples: a path to anything that a run reads, one image, or an array."""
        from anlle.tasks.embedding import embed

        return embed(self, data, self._stored(dims))

    def predictions(self, dims: int | None = None) -> Array:
        """Predicted labels; empty for training samples, and where nothing is labelled."""
        evaluate, dims = self.stage("evaluate"), self._stored(dims)
        column = self.dims.index(dims) if dims in self.dims else -1
        return np.append(evaluate["classes"][:], "")[evaluate["predicted"][self.entries, column]]

    @cached_property
    def roles(self) -> Array:
        """`fitted`, `held_out`, `set_aside` or `placed`."""
        names = np.array([role.name.lower() for role in Role])
        return np.asarray(names[self.stage("project")["role"][self._rows]])

    @cached_property
    def _rows(self) -> Array:
        return lookup(self.stage("project").hashes, self.stage("catalog").hashes[self.entries])

    def _stored(self, dims: int | None) -> int:
        if dims is not None and f"coordinates_{dims}" not in self.stage("project"):
            raise InputError(
                f"Run {self.record.run} has coordinates in {sorted({2, *self.dims})} dimensions, "
                f"not {dims}. Add it to embedding.dims and run again."
            )
        return dims or self.dims[-1]
