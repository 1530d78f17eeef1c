"""A run's results as one labelled data set, for xarray and for the Zarr export."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from anlle.lle_ops.blocks.rows import Rows
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.results.table import Table, array_name, unmasked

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
        table = Table(run, dims)
        declared = {each.name: each for each in table.columns}
        variables = {
            array_name(name): (f"sample {declared[name].dimension}".strip(), unmasked(values))
            for name, values in table.export(features=features).items()
        }
        attrs = {RUN_ATTRIBUTE: run.record.run, "name": run.record.name}
        return cls(variables, {**attrs, "fold": run.fold})

    def to_xarray(self) -> "xarray.Dataset":
        import xarray

        loaded = {name: (dims.split(), rows[:]) for name, (dims, rows) in self.variables.items()}
        return xarray.Dataset(loaded, attrs=self.attrs).set_coords(COORDINATE)
