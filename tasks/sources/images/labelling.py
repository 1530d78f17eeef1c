"""What a source of images says of its own labels and parts."""

from dataclasses import dataclass, field, replace

from anlle.tasks.sources.base import ReadAs


@dataclass(frozen=True)
class Labelling:
    """A label and a part for each id, "" for none, and where they came from."""

    labels: list[str]
    parts: list[str]
    read_as: ReadAs
    warnings: list[str] = field(default_factory=list)

    def noting(self, note: str) -> "Labelling":
        return replace(self, read_as=replace(self.read_as, notes=(*self.read_as.notes, note)))
