"""What a source of images says of its own labels, parts and further columns."""

from dataclasses import dataclass, field, replace

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.sources.base import ReadAs


@dataclass(frozen=True)
class Labelling:
    """A label and a part for each id, "" for none, and where they came from.

    `doubt` gives the settings to choose from, if other labels are just as likely as these.
    `other_parts` is as in a `Scan`.
    """

    labels: list[str]
    parts: list[str]
    read_as: ReadAs
    warnings: list[str] = field(default_factory=list)
    user_columns: dict[str, Array] = field(default_factory=dict)
    doubt: str = ""
    other_parts: dict[str, str] = field(default_factory=dict)

    @property
    def has_classes(self) -> bool:
        return len(set(self.labels) - {""}) > 1

    def noting(self, *notes: str) -> "Labelling":
        return replace(self, read_as=replace(self.read_as, notes=(*self.read_as.notes, *notes)))

    def unlabelled(self, why: str) -> "Labelling":
        """Return it without its labels, and with a note that says `why`."""
        told = replace(self.read_as, labels="")
        return replace(self, labels=[""] * len(self.labels), read_as=told, doubt="").noting(why)
