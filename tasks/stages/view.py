"""What the typed views of all stages share."""

from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.store.groups import DamagedError, Group, as_bytes
from anlle.store.records import RunRecord
from anlle.store.segments import SegmentRows
from anlle.store.store import Store
from anlle.tasks.stages.fields import Attribute, Hashes
from anlle.tasks.stages.measures import EXAMPLES, histogram, largest, quantiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Statistics = dict[str, Any]

_VALUES_READ = 1 << 22


class HasStages(Protocol):
    @property
    def store(self) -> Store: ...

    @property
    def record(self) -> RunRecord: ...

    def key(self, name: str) -> str | None: ...

    def stage(self, name: str) -> Group: ...


class Inspected(HasStages, Protocol):
    """A run as `anlle inspect` hands it to a stage, with ways to name and show its samples."""

    @property
    def rows(self) -> Array: ...

    def named(self, hashes: Array, **columns: Array) -> list[dict[str, object]]: ...

    def pictures(self, hashes: Array) -> Array | None: ...

    def doubtful_labels(self) -> list[dict[str, object]]: ...

    def draw_samples(self, axes: "Axes", points: Array, axis: str) -> None: ...


class View:
    """One stored result of a stage, read through fields. The stage is named after the module."""

    stage: ClassVar[str]

    version = Attribute[int]()
    settings = Attribute[dict[str, Any]]()
    inputs = Attribute[dict[str, list[str]]]()
    warnings = Attribute[list[str]]()
    seconds = Attribute[float]()

    def __init_subclass__(cls) -> None:
        cls.stage = cls.__module__.rpartition(".")[2]

    def __init__(self, store: Store, group: Group) -> None:
        self.store, self.group, self.key = store, group, group.key

    @classmethod
    def of(cls, run: HasStages) -> Self:
        """The result that `run` has of this stage."""
        return cls(run.store, run.stage(cls.stage))

    @classmethod
    def at(cls, store: Store, key: str) -> Self:
        return cls(store, store.stage(cls.stage, key))

    @classmethod
    def behind(cls, later: "View") -> Self:
        """The result of this stage that `later` was computed from."""
        return cls.at(later.store, *later.inputs[cls.stage])

    @property
    def signature(self) -> str:
        """What later stages' keys take from this result: by default its key, and so all of it."""
        return self.key

    def vectors_in_use(self, record: RunRecord) -> dict[str, Array]:
        """By family, the hashes of the stored vectors that `gc` must keep for that run."""
        return {}

    def lacking_vectors(self, *, repair: bool) -> list[DamagedError]:
        """What is wrong with the vectors that the stage stored outside its own group."""
        return []

    def tell(self, run: HasStages) -> None:
        """Put the stage's figures into the record of a run that has just finished."""

    def statistics(self, run: Inspected) -> Statistics:
        """What `anlle inspect --stage` shows. It reads no later stage, which the run may lack."""
        return {}

    def plot(self, figure: "Figure", run: Inspected) -> None:
        """Draw what `anlle inspect --stage --plot` saves."""
        raise InputError(f"The {self.stage} stage has no plot. Leave out --plot.")


class SampleView(View):
    """A result with a row for each of some samples, in the order of their content hashes."""

    hashes = Hashes("sample")
    family = Attribute[str]()

    @property
    def points(self) -> SegmentRows:
        """The rows' vectors, which lie in the segments of the `family`."""
        return self.store.segment_set(self.family).rows(self.group[SampleView.hashes.name])

    def points_of(self, hashes: Array) -> SegmentRows:
        """The vectors of any samples of the same family."""
        return self.store.segment_set(self.family).rows(as_bytes(hashes))

    def top(self, run: Inspected, by: Array, **columns: Array) -> list[dict[str, object]]:
        """A table of the few rows that are largest `by` some measure, with their ids."""
        rows = largest(by, EXAMPLES)
        return run.named(self.hashes[rows], **{name: each[rows] for name, each in columns.items()})

    def value_statistics(self) -> Statistics:
        sample = self._first_points()
        return {
            "dtype": sample.dtype.name,
            "rows_examined": len(sample),
            "value": quantiles(sample.astype(float).ravel()),
            "length": quantiles(np.linalg.norm(sample.astype(float), axis=1)),
            "constant_features": int((sample == sample[0]).all(axis=0).sum()),
        }

    def plot_values(self, figure: "Figure") -> None:
        sample, (left, right) = self._first_points().astype(float), figure.subplots(1, 2)
        histogram(left, sample.ravel(), "value", "values")
        histogram(right, np.linalg.norm(sample, axis=1), "length of the vector")

    def _first_points(self) -> Array:
        """A random sample of the vectors: the first ones, since rows are in hash order."""
        points = self.points
        return points[: max(_VALUES_READ // points.shape[1], 2)]
