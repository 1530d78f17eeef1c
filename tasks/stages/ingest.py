"""The set of distinct samples. Their values lie in the segments of the family that it names."""

from anlle.lle_ops.blocks.samples import distinct
from anlle.store.groups import as_bytes
from anlle.tasks.stages.context import Context, Result


def compute(context: Context) -> Result:
    hashes = context.scan.hashes
    return Result(
        {"hashes": ("sample byte", as_bytes(hashes[distinct(hashes)[0]]))},
        {key: context.scan.attrs[key] for key in ("family", "shape")},
    )
