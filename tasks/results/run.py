"""Reading a run. SciPy and pandas load only with the methods that return their types."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError, unknown
from anlle.store.groups import Group
from anlle.store.records import RunRecord
from anlle.store.store import Store, store_path
from anlle.tasks.graph import STAGES
from anlle.tasks.results import matrices, tables
from anlle.tasks.results.names import Names
from anlle.tasks.results.pictures import Pictures
from anlle.tasks.stages.conventions import MAP_DIMENSION, Role

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame
    from scipy.sparse import csr_array

    from anlle.tasks.results.new_samples import Embedded


def open_run(store: str | Path | None = None, run: str | None = None, *, fold: int = 1) -> "Run":
    """Open a run by id or config name; by default the latest. Nothing is read until asked for."""
    opened = Store(store_path(store))
    return Run(opened, opened.runs.find(run), fold)


@dataclass(frozen=True, repr=False)
class Run:
    """One run's results. Per-sample values have one row for each of `ids`, in source order."""

    store: Store
    record: RunRecord
    fold: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.fold <= self.n_folds:
            raise InputError(f"The fold must be between 1 and {self.n_folds}, not {self.fold}.")

    def __repr__(self) -> str:
        return f"<run {self.record.run} of {self.record.name!r}: {self.record.state}>"

    def _repr_html_(self) -> str:
        return tables.run_html(self)

    @property
    def n_folds(self) -> int:
        split = self.record.config["split"]
        return int(split["folds"]) if split["kind"] == "folds" else 1

    def key(self, name: str) -> str | None:
        """A stage's key, or None if the run did not finish that stage."""
        if name not in STAGES:
            raise unknown("stage", name, STAGES)
        keys = self.record.stage_keys
        return keys.get((name, None)) or keys.get((name, self.fold))

    def stage(self, name: str) -> Group:
        """A stage's arrays, lazily, and its `attrs`."""
        if key := self.key(name):
            return self.store.stage(name, key)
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

    @cached_property
    def roles(self) -> Array:
        """`fitted`, `held_out`, `set_aside` or `placed`."""
        names = np.array([role.name.lower() for role in Role])
        return np.asarray(names[self.stage("project")["role"][self.rows]])

    @cached_property
    def rows(self) -> Array:
        """Each sample's row in the `project` and `align` stages. Identical samples share one."""
        return lookup(self.stage("project").hashes, self.stage("catalog").hashes[self.entries])

    @property
    def dims(self) -> list[int]:
        return list(self.stage("project").attrs["dims"])

    def embedding(self, dims: int | None = None) -> Array:
        """(n_samples, dims) coordinates; by default in the largest dimension."""
        return self.stage("align")[f"coordinates_{self._stored(dims)}"][self.rows]

    def embed(self, data: "str | Path | ArrayLike", dims: int | None = None) -> "Embedded":
        """Place new samples: a path to anything that a run reads, one image, or an array."""
        from anlle.tasks.results.new_samples import embed

        return embed(self, data, self._stored(dims))

    def predictions(self, dims: int | None = None) -> Array:
        """Predicted labels; empty for training samples, and where nothing is labelled.

        Those of a map that is not among `dims` were not stored, and are made here.
        """
        evaluate, dims = self.stage("evaluate"), self._stored(dims)
        if dims in self.dims:
            codes = evaluate["predicted"][self.entries, self.dims.index(dims)]
        else:
            from anlle.tasks.results.predictions import predict

            codes = predict(self, dims)
        labels: Array = np.append(evaluate["classes"][:], "")[codes]
        return labels

    def samples(self, dims: int | None = None) -> "DataFrame":
        """By id: label, predicted, role, error, neighbors, arrival, row, dim_1, dim_2, ..."""
        return tables.samples(self, dims)

    def stages(self) -> "DataFrame":
        """Each finished step's status, seconds, key and path."""
        return tables.stages(self)

    def spectrum(self) -> "DataFrame":
        """By component and dimension: the eigenvalue and its residual."""
        return tables.spectrum(self)

    def accuracy(self) -> "DataFrame":
        """By dimension: 1-NN accuracy in percent, beside the two baselines."""
        return tables.accuracy(self)

    def confusion(self, dims: int | None = None) -> "DataFrame":
        """Counts of the scored samples, by label (rows) and predicted label (columns)."""
        return tables.confusion(self, dims)

    @cached_property
    def graph_ids(self) -> Array:
        """An id for each row of `graph`, `weights` and `matrix`; empty for a removed sample."""
        return Names(self.stage("catalog")).ids(self.stage("neighbors").hashes)

    def graph(self) -> "csr_array":
        """True where a row has the column as a neighbour."""
        return matrices.graph(self.stage("neighbors"))

    def weights(self) -> "csr_array":
        """W: row i holds the weights that reconstruct it from its neighbours."""
        return matrices.weights(self.stage("weights"))

    def matrix(self, dims: int | None = None) -> "csr_array":
        """M, assembled here if it is not stored. `dims` is for methods with one per dimension."""
        return matrices.cost_matrix(self.stage("matrix"), dims)

    def neighbor_weights(self) -> "csr_array":
        """Every sample's neighbours and their weights, fitted or not, indexed both ways by `rows`.

        A kept fit may lean on removed samples. They have no row, so their weights are left out.
        """
        return matrices.neighbor_weights(self)

    def images(self, rows: "ArrayLike") -> Array | None:
        """(n, height, width[, 3]) uint8 pictures of these `rows`, if the samples are images."""
        if self._pictures is None:
            return None
        return self._pictures.of(self._hashes[np.asarray(rows, dtype=np.intp)])

    @cached_property
    def _pictures(self) -> Pictures | None:
        return Pictures.in_store(self.store, self.stage("ingest"))

    @cached_property
    def _hashes(self) -> Array:
        return self.stage("project").hashes

    def _stored(self, dims: int | None) -> int:
        if dims is not None and f"coordinates_{dims}" not in self.stage("project"):
            raise InputError(
                f"Run {self.record.run} has coordinates in {sorted({MAP_DIMENSION, *self.dims})} "
                f"dimensions, not {dims}. Add it to embedding.dims and run again."
            )
        return dims or self.dims[-1]
