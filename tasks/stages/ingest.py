"""The set of distinct samples."""

from anlle.lle_ops.blocks.samples import distinct
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
)
from anlle.tasks.stages.view import SampleView


class IngestView(SampleView):
    """`points` are the samples' own values, each of this `shape`."""

    shape = Attribute[list[int]]()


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
