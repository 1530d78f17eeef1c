"""Reading a run. SciPy, pandas and xarray load only with the methods that return their types."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.store.store import Store, store_path
from anlle.tasks.results import matrices, tables
from anlle.tasks.results.dataset import Dataset
from anlle.tasks.results.names import Names
from anlle.tasks.results.predictions import predicted_labels
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.results.table import Table
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.matrix import MatrixView
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.pictures import Pictures
from anlle.tasks.stages.weights import WeightsView

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike
    from pandas import DataFrame
    from scipy.sparse import csr_array

    from anlle.tasks.results.new_samples import Embedded


def open_run(store: str | Path | None = None, run: str | None = None, *, fold: int = 1) -> "Run":
    """Open a run by id or config name; by default the latest. Nothing is read until asked for."""
    opened = Store(store_path(store))
    return Run(opened, opened.runs.find(run), fold)


class Run(StoredRun):
    """One run's results. Per-sample values have one row for each of `ids`, in source order."""

    def _repr_html_(self) -> str:
        return tables.run_html(self)

    def embed(self, data: "str | Path | ArrayLike", dims: int | None = None) -> "Embedded":
        """Place new samples: a path to anything that a run reads, one image, or an array."""
        from anlle.tasks.results.new_samples import embed

        wants_embedding = dims is not None or self.has("embedding")
        return embed(self, data, self._stored(dims) if wants_embedding else None)

    def predictions(self, dims: int | None = None) -> Array:
        """Predicted labels; empty for training samples, and where nothing is labelled.

        Those in two dimensions are computed here, unless `self.dims` holds 2.
        """
        return predicted_labels(self, self._stored(dims))

    def map(self) -> Array:
        """(n_samples, 2): the picture of the collection, in which neighbours stay together."""
        return np.asarray(Table(self)["map"])

    def plot(self, color: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the map, coloured by a column of `findings` or `samples`: by default the label.

        It is drawn into `ax`, or else into a new figure of pyplot's. Returns those axes.
        """
        from anlle.tasks.results.map_plot import draw_samples, plane_of

        points, axis = plane_of(self)
        if ax is None:
            from matplotlib import pyplot

            _, ax = pyplot.subplots(layout="constrained")
        draw_samples(ax, self, points, axis, color)
        return ax

    def features(self) -> Array:
        """(n_samples, n_features): the vectors that the run compared, after model and metric."""
        return np.asarray(Table(self)["features"][:])

    def findings(self) -> "DataFrame":
        """A row for each input: its place on the map, its suggested label, and what is amiss."""
        return tables.frame(Table(self).findings())

    def to_xarray(self, dims: int | None = None, *, features: bool = False) -> "xarray.Dataset":
        """The data set that `anlle export -o X.zarr` writes, in memory."""
        return Dataset.of(self, dims, features=features).to_xarray()

    def samples(self, dims: int | None = None) -> "DataFrame":
        """A row for each id: its label, and how the embedding treated and placed it."""
        return tables.frame(Table(self, dims).samples()).set_index("id")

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
        return tables.confusion(self, self._stored(dims))

    @cached_property
    def graph_ids(self) -> Array:
        """An id for each row of `graph`, `weights` and `matrix`; empty for a removed sample."""
        return Names(CatalogView.of(self)).ids(NeighborsView.of(self).hashes)

    def graph(self) -> "csr_array":
        """True where a row has the column as a neighbour."""
        return NeighborsView.of(self).graph().pattern().astype(bool)

    def weights(self) -> "csr_array":
        """W: row i holds the weights that reconstruct it from its neighbours."""
        return WeightsView.of(self).W.load()

    def matrix(self, dims: int | None = None) -> "csr_array":
        """M, assembled here if it is not stored. `dims` is for methods with one per dimension."""
        stage = MatrixView.of(self)
        return stored.load() if (stored := stage.M(dims)) else stage.cost(dims).matrix()

    def neighbor_weights(self) -> "csr_array":
        """Every sample's neighbours and their weights, fitted or not, indexed both ways by `rows`.

        A kept fit may lean on removed samples. They have no row, so their weights are left out.
        """
        return matrices.neighbor_weights(self)

    def images(self, rows: "ArrayLike") -> Array | None:
        """(n, height, width[, 3]) uint8 pictures of these `rows`, if the samples are images."""
        if self._pictures is None:
            return None
        return self._pictures.of(self.hashes[np.asarray(rows, dtype=np.intp)])

    @cached_property
    def _pictures(self) -> Pictures | None:
        return Pictures.of_samples(IngestView.of(self))
