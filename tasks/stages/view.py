"""What the typed views of all stages share."""

from typing import Any, ClassVar, Protocol, Self

from anlle.lle_ops.blocks.rows import Array
from anlle.store.groups import Group, as_bytes
from anlle.store.segments import SegmentRows
from anlle.store.store import Store
from anlle.tasks.stages.fields import Attribute, Hashes


class HasStages(Protocol):
    @property
    def store(self) -> Store: ...

    def stage(self, name: str) -> Group: ...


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
