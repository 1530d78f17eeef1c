"""What a source is."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NotRequired, Protocol, Self, TypedDict

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget, Spread
from anlle.lle_ops.errors import InputError
from anlle.store.files import storage
from anlle.store.locations import Location
from anlle.store.records import Skipped

TEXT = np.dtypes.StringDType()


@dataclass(frozen=True)
class ReadAs:
    """A reader's guesses, in words. Each names in brackets the setting that would change it.

    `ids`, `labels`, `parts` and `groups` go on from "ids from", as in "column 'file'
    (source.id_column)", and are empty if the source has none. `notes` are whole clauses, such as
    what was left out.
    """

    ids: str = "row numbers"
    labels: str = ""
    parts: str = ""
    notes: tuple[str, ...] = ()
    groups: str = ""


class UnreadableError(Exception):
    """The reason why a file cannot be used. With `may_pass`, the next scan tries it again."""

    def __init__(self, reason: str, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


# A file's bytes, or the reason why they cannot be had.
Fetched = bytes | UnreadableError


class AmbiguousError(InputError):
    """A source can be read in two ways. The message gives the setting for each."""


class NoFilesError(InputError):
    """An error for asking a table or an array for its inputs' files."""

    @classmethod
    def of(cls, source: object) -> Self:
        return cls(f"The inputs of {source} are rows of numbers, so they have no files to read.")


class Correction(TypedDict):
    """What the user decided about an input. An empty `label` leaves the `source_label`.

    Runs of anlle 0.1 recorded only the first three.
    """

    id: str
    label: str
    exclude: bool
    dismiss: NotRequired[list[str]]
    reason: NotRequired[str]
    decided_at: NotRequired[str]
    hash: NotRequired[str]
    file_hash: NotRequired[str]
    source_label: NotRequired[str]


@dataclass(frozen=True)
class Scan:
    """The result of reading a source: its usable inputs, in source order.

    `ids`, `labels` (empty for none) and `hashes` have a row for each input. `file_cache` holds
    equally long arrays of the source's choosing, which it gets back on its next scan to avoid
    reading unchanged files. A `provisional` scan met a fault that may pass, and is repeated even if
    the fingerprint stays. `columns` names the features of a table. `parts` names the source's own
    training, validation or test part of each input, and `groups` its patient, video or the like.
    `sizes` has the height and width of each input that is an image file, `file_hashes` the hash of
    its bytes, and `spans` the `Span` of its values before they were scaled to 8 bits.
    `user_columns` is whatever else the user's tables say of each input, as text. `other_parts`
    names, by id, the further parts of an input that the source lists in several.
    """

    ids: Array
    labels: Array
    hashes: Array
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    file_cache: dict[str, Array] = field(default_factory=dict)
    provisional: bool = False
    columns: list[str] = field(default_factory=list)
    parts: Array | None = None
    sizes: Array | None = None
    spans: Sequence[tuple[float, float, float]] = ()
    read_as: ReadAs = ReadAs()
    corrections: list[Correction] = field(default_factory=list)
    file_hashes: Array | None = None
    groups: Array | None = None
    user_columns: dict[str, Array] = field(default_factory=dict)
    other_parts: dict[str, str] = field(default_factory=dict)

    def subset(self, kept: Array) -> Self:
        """Return the scan of only those inputs that `kept` marks."""
        names = ("ids", "labels", "hashes", "parts", "sizes", "file_hashes", "groups")
        arrays = {name: each[kept] for name in names if (each := getattr(self, name)) is not None}
        further = {name: cells[kept] for name, cells in self.user_columns.items()}
        return replace(self, **arrays, user_columns=further)

    def with_columns(self, further: Mapping[str, Array]) -> Self:
        return replace(self, user_columns=merged(self.user_columns, further))

    def noting(self, *notes: str) -> Self:
        """Return the scan with these clauses added to `Read as`."""
        notes = tuple(dict.fromkeys([*self.read_as.notes, *notes]))
        return replace(self, read_as=replace(self.read_as, notes=notes))

    def warning(self, *warnings: str) -> Self:
        return replace(self, warnings=list(dict.fromkeys([*self.warnings, *warnings])))


def merged(*tables: Mapping[str, Array]) -> dict[str, Array]:
    """Return the columns of all these tables. Under one name, a later value replaces an earlier."""
    found: dict[str, Array] = {}
    for name, cells in (each for table in tables for each in table.items()):
        found[name] = np.where(cells != "", cells, found[name]) if name in found else cells
    return found


class SampleSink(Protocol):
    """The receiver of the samples that a source reads, which all have one shape and dtype."""

    @property
    def budget(self) -> Budget: ...

    @property
    def spread(self) -> Spread | None:
        """The workers that can take over decoding, if there are any."""
        ...

    @property
    def file_cache(self) -> dict[str, Array]:
        """The `Scan.file_cache` of this source's stored scans, newest first; empty at first."""
        ...

    def begin(
        self, shape: tuple[int, ...], dtype: np.dtype[np.generic], *, are_files: bool = False
    ) -> None:
        """Announce the samples' shape and dtype, before `holds` and `add`."""

    def holds(self, hashes: Array) -> Array:
        """Which of these samples are stored already, and need not be read again."""
        ...

    def add(self, samples: Array, describe: Callable[[int], str]) -> Array:
        """Take a batch and return its hashes. `describe` names a row of it in an error."""
        ...

    def progress(self, done: int, total: int) -> None: ...

    def checkpoint(self, file_cache: Callable[[], dict[str, Array]]) -> None:
        """Offer the file cache as it stands, so that a scan which is killed can go on from it."""


class Source(Protocol):
    """A collection of inputs: the files of a folder or archive, or the rows of an array."""

    def fingerprint(self) -> object:
        """A JSON value, cheap to get, that changes whenever the content may have."""
        ...

    def scan(self, sink: SampleSink) -> Scan: ...

    def read_files(self, ids: Collection[str]) -> Iterator[tuple[str, Fetched]]:
        """Each of these ids once, in any order, with its file's bytes as they are now.

        Ask for all ids in one call: it lists the source, and reads an archive from its start.
        A file that is gone or cannot be read comes with an `UnreadableError` in place of its bytes.
        A page of a TIFF stack comes as a TIFF file of its own. Raises `NoFilesError` if the inputs
        are no files, and `InputError` if a whole archive cannot be read.
        """
        ...


class Decider(Protocol):
    """The user's decisions, which have the last word on a scan."""

    def fingerprint(self) -> list[str]:
        """As `Source.fingerprint`. `applied_to` may change it, by noting where inputs are now."""
        ...

    def applied_to(self, scan: Scan, *, writes: bool) -> Scan: ...


def without_image_files(settings: schema.Source, *, are_images: bool = False) -> list[str]:
    """Warnings for a source that is no folder or archive of images, though it may hold images."""
    scopes = {"size": "image files", "color": "image files"}
    scopes |= {} if are_images else {"range": "images"}
    return [
        f"source.{key} has no effect: it applies to {scope} only."
        for key, scope in scopes.items()
        if getattr(settings, key)
    ]


def without_array_file(settings: schema.Source) -> list[str]:
    """Warnings for a source that is no file of arrays."""
    if settings.samples_axis is None:
        return []
    return ["source.samples_axis has no effect: it applies to files of arrays only."]


def stamp(path: Location) -> str:
    """A text that changes whenever the file is written."""
    return storage(path).stamp()
