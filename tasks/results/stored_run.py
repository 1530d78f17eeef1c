"""A run's record, the stages that it names, and what each input is in them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from anlle.configs.schema import Target
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError, unknown
from anlle.store.groups import Group
from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.graph import STAGES, TARGETS
from anlle.tasks.stages.align import AlignView
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.project import ProjectView
from anlle.tasks.stages.split import Role, SplitView


@dataclass(frozen=True, repr=False)
class StoredRun:
    """The part of `Run` that its other methods, and the modules behind them, are built on."""

    store: Store
    record: RunRecord
    fold: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.fold <= self.n_folds:
            raise InputError(f"The fold must be between 1 and {self.n_folds}, not {self.fold}.")
        object.__setattr__(self, "store", self.store.reading(self.record.run))

    def __repr__(self) -> str:
        return f"<run {self.record.run} of {self.record.name!r}: {self.record.state}>"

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
        record = self.record
        if record.state != "finished":
            raise InputError(f"Run {record.run} ({record.state}) has no {name} stage.")
        lacking = " or ".join(target for target in TARGETS if not self.has(target))
        raise InputError(
            f"Run {record.run} has no {lacking or 'such result'} (it lacks the {name} stage). To "
            "add that, repeat its command with every target: anlle run ... --set "
            f"stages.targets={','.join(TARGETS)}"
        )

    def has(self, target: Target) -> bool:
        """Whether the run has the results of this target."""
        return all(map(self.key, TARGETS[target]))

    @cached_property
    def entries(self) -> Array:
        """Each input's row in the catalog, which also lists those that the split leaves unused."""
        return SplitView.of(self).used_inputs(CatalogView.of(self))

    @cached_property
    def ids(self) -> Array:
        return CatalogView.of(self).ids[self.entries]

    @cached_property
    def labels(self) -> Array:
        """Empty where a sample has none."""
        return CatalogView.of(self).labels[self.entries]

    @cached_property
    def roles(self) -> Array:
        """`fitted`, `held_out`, `set_aside` or `placed`."""
        names = np.array([role.name.lower() for role in Role])
        return np.asarray(names[ProjectView.of(self).role[self.rows]])

    @cached_property
    def hashes(self) -> Array:
        """The samples that the run uses: the rows of `project`, `align`, `convex` and `map`."""
        return np.asarray(IngestView.of(self).hashes[SplitView.of(self).is_used])

    @cached_property
    def rows(self) -> Array:
        """Each input's row in `hashes`. Identical inputs share one."""
        return lookup(self.hashes, CatalogView.of(self).hashes[self.entries])

    @property
    def dims(self) -> list[int]:
        return list(ProjectView.of(self).dims)

    def embedding(self, dims: int | None = None) -> Array:
        """(n_samples, dims) coordinates; by default in the largest dimension."""
        return AlignView.of(self).coordinates(self._stored(dims))[self.rows]

    def _stored(self, dims: int | None) -> int:
        if dims is not None and dims not in (stored := ProjectView.of(self).stored_dims):
            raise InputError(
                f"Run {self.record.run} has coordinates in {stored} "
                f"dimensions, not {dims}. Add it to embedding.dims and run again."
            )
        return dims or self.dims[-1]


def require_finished(run: StoredRun) -> None:
    if run.record.state != "finished":
        raise InputError(
            f"Run {run.record.run} has not finished (it is {run.record.state}), so it has no "
            f"report. `anlle inspect {run.record.run}` shows how far it got."
        )
