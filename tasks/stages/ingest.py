"""The set of distinct samples."""

from functools import cached_property
from typing import TYPE_CHECKING

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import distinct
from anlle.store.groups import DamagedError
from anlle.store.records import RunRecord
from anlle.store.segments import SegmentSet
from anlle.tasks.sources.pictures import SHAPE, picture_family
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
)
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import Inspected, SampleView, Statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class IngestView(SampleView):
    """`points` are the samples' own values, each of this `shape`."""

    shape = Attribute[list[int]]()

    @cached_property
    def pictures(self) -> tuple[SegmentSet, tuple[int, ...]] | None:
        """The segments whose pictures stand in for `points`, and a picture's shape.

        It is None if the store has the samples' own values.
        """
        for family, shape in self._picture_shapes.items():
            stored = self.store.segment_set(family)
            if stored.path.exists() and stored.holds(self.hashes).all():
                has_pixels = self.store.segment_set(self.family).holds(self.hashes).all()
                return None if has_pixels else (stored, shape)
        return None

    @property
    def _picture_shapes(self) -> dict[str, tuple[int, ...]]:
        """The families that may hold pictures of the samples. anlle 0.1 stored the smaller ones."""
        return {picture_family(self.family): SHAPE, f"thumbnails-v1-{self.family}": (96, 96, 3)}

    def vectors_in_use(self, record: RunRecord) -> dict[str, Array]:
        own = [self.family] if record.keeps_pixels else list(self._picture_shapes)
        return dict.fromkeys(own, self.hashes)

    def lacking_vectors(self, *, repair: bool) -> list[DamagedError]:
        """The damage to the stored samples. A run has repaired that as it read the source."""
        families = () if repair else (self.family, picture_family(self.family))
        return [damage for family in families for damage in self.store.segment_set(family).damage()]

    def statistics(self, run: Inspected) -> Statistics:
        return {"samples": len(self.hashes), "shape": self.shape} | (
            {"pixels": "not kept"} if self.pictures else self.value_statistics()
        )

    def plot(self, figure: "Figure", run: Inspected) -> None:
        from anlle.tasks.display.figures import draw_pictures

        if (pictures := run.pictures(self.hashes[:24])) is None:
            self.plot_values(figure)
        else:
            draw_pictures(figure.subplots(3, 8).ravel(), pictures, [""] * len(pictures))


def compute(context: Context) -> Result:
    assert context.scan is not None
    hashes, scan = context.scan.hashes, context.scan.attrs
    return Result(
        {
            IngestView.hashes: hashes[distinct(hashes)[0]],
            IngestView.family: scan["family"],
            IngestView.shape: scan["shape"],
        }
    )


STAGE = Stage(IngestView, compute, 1, settings=lambda facts: {"content": facts.content["samples"]})
