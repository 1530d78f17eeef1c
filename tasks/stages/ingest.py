"""The set of distinct samples."""

from typing import TYPE_CHECKING

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import distinct
from anlle.store.groups import DamagedError
from anlle.store.segments import SegmentSet
from anlle.tasks.features.thumbnails import thumbnail_family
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

    def thumbnails(self) -> SegmentSet | None:
        """The segments that stand in for `points`, if those were not kept."""
        small = self.store.segment_set(thumbnail_family(self.family))
        if not small.path.exists() or not small.holds(self.hashes).all():
            return None
        return None if self.store.segment_set(self.family).holds(self.hashes).all() else small

    def vectors_in_use(self) -> dict[str, Array]:
        return {self.family: self.hashes}

    def lacking_vectors(self, *, repair: bool) -> list[DamagedError]:
        """Only reading the source repairs these, which a run has done by now."""
        return [] if repair else self.store.segment_set(self.family).damage()

    def statistics(self, run: Inspected) -> Statistics:
        return {"samples": len(self.hashes), "shape": self.shape} | (
            {"pixels": "not kept"} if self.thumbnails() else self.value_statistics()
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
