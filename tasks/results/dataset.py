"""A run's results as one labelled data set, for xarray and for the Zarr export."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from anlle.lle_ops.blocks.rows import Rows, Subset
from anlle.tasks.results.findings import map_coordinates, suggestions
from anlle.tasks.results.predictions import predicted_labels
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.project import ProjectView

if TYPE_CHECKING:
    import xarray

# The attribute that names the run, and so marks a data set as ours.
RUN_ATTRIBUTE = "anlle_run"
COORDINATE = "ids"


@dataclass(frozen=True)
class Dataset:
    """Each of the `variables` has its dimension names, separated by spaces, and its values."""

    variables: dict[str, tuple[str, Rows]]
    attrs: dict[str, str | int]

    @classmethod
    def of(cls, run: StoredRun, dims: int | None, *, features: bool) -> Self:
        embedding = run.embedding(dims)
        suggested, confidence = suggestions(run)
        variables: dict[str, tuple[str, Rows]] = {
            COORDINATE: ("sample", run.ids),
            "labels": ("sample", run.labels),
            "embedding": ("sample dimension", embedding),
            "map": ("sample axis", map_coordinates(run)),
            "predicted": ("sample", predicted_labels(run, dims or run.dims[-1])),
            "role": ("sample", run.roles),
            "suggested": ("sample", suggested),
            "confidence": ("sample", confidence),
        }
        if features:
            variables["features"] = ("sample feature", feature_rows(run))
        attrs = {RUN_ATTRIBUTE: run.record.run, "name": run.record.name}
        return cls(variables, {**attrs, "fold": run.fold})

    def to_xarray(self) -> "xarray.Dataset":
        import xarray

        loaded = {name: (dims.split(), rows[:]) for name, (dims, rows) in self.variables.items()}
        return xarray.Dataset(loaded, attrs=self.attrs).set_coords(COORDINATE)


def feature_rows(run: StoredRun) -> Rows:
    """(n_inputs, n_features), read on demand."""
    return Subset(ProjectView.of(run).points, run.rows)
