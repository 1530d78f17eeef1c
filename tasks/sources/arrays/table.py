"""What a reader of arrays returns."""

from dataclasses import dataclass, field

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.tasks.sources.base import ReadAs


@dataclass(frozen=True)
class Table:
    """An array of samples, with their labels and ids if the file has them."""

    samples: Rows
    labels: Array | None = None
    ids: Array | None = None
    warnings: list[str] = field(default_factory=list)
    read_as: ReadAs = field(default_factory=ReadAs)
