"""Sealed groups: Zarr groups that are written once, with a manifest of every file.

Zarr reads a missing chunk as zeros, so every read here is checked against the manifest.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from html import escape
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH
from anlle.lle_ops.errors import AnlleError, unknown
from anlle.store.copies import Extent
from anlle.store.files import storage
from anlle.store.locations import Location
from anlle.store.storage import MANIFEST

METADATA = "zarr.json"
_HTML_HEAD = "<tr><th>array</th><th>dimensions</th><th>dtype</th></tr>"


class DamagedError(AnlleError):
    """An error for stored data that is missing, or is not what was written."""

    def __init__(self, path: Location, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return (
            f"{self.path} {self.problem}. `anlle run` with the same config and source "
            "computes it again."
        )


class RemovedError(DamagedError):
    """An error for data that went with its run, after the run was opened."""

    def __str__(self) -> str:
        return (
            f"Run {self.path.stem} was removed after it was opened, by retention.keep or "
            "`anlle gc`. Open the latest run instead, or keep more runs."
        )


def absence(path: Location, problem: str, record: Location | None) -> DamagedError:
    """The error for data that is not there. `record` is the file of the run that needs it."""
    if record is not None and not record.exists():
        return RemovedError(record, "was removed")
    return DamagedError(path, problem)


def checksum(content: bytes) -> str:
    return f"{len(content)}:{zlib.crc32(content):08x}"


class Group(Mapping[str, "StoredArray"]):
    """A sealed group's arrays, by name. `record` is the file of the run that it is read for."""

    def __init__(self, path: Location, record: Location | None = None) -> None:
        self.path, self._record = path, record

    def __reduce__(self) -> tuple[Any, ...]:
        return Group, (self.path, self._record)

    def __getitem__(self, name: str) -> "StoredArray":
        if name not in self:
            raise unknown("array", name, self)
        return StoredArray(self, name)

    def __contains__(self, name: object) -> bool:
        return name in self.layouts

    def __iter__(self) -> Iterator[str]:
        return iter(self.layouts)

    def __len__(self) -> int:
        return len(self.layouts)

    def __repr__(self) -> str:
        return f"<stored group {self.path}>"

    def _repr_html_(self) -> str:
        rows = "".join(array._html_row() for array in self.values())
        return (
            f"<p><strong>{escape(self.path.parent.name)}</strong> {escape(self.key)}, "
            f"{self.n_bytes / 1e6:,.2f} MB</p><table>{_HTML_HEAD}{rows}</table>"
            "<details><summary>Attributes</summary>"
            f"<pre>{escape(json.dumps(self.attrs, indent=1, ensure_ascii=False))}</pre></details>"
        )

    @property
    def key(self) -> str:
        return self.path.name

    @property
    def attrs(self) -> dict[str, Any]:
        attributes: dict[str, Any] = self._metadata["attributes"]
        return attributes

    @property
    def layouts(self) -> dict[str, Any]:
        """Each array's Zarr metadata."""
        layouts: dict[str, Any] = self._metadata["consolidated_metadata"]["metadata"]
        return layouts

    @property
    def hashes(self) -> Array:
        """The content hash of the sample in each row."""
        return as_hashes(self["hashes"][:])

    @property
    def n_bytes(self) -> int:
        return sum(int(check.partition(":")[0]) for check in self.manifest.values())

    @cached_property
    def manifest(self) -> dict[str, str]:
        try:
            document = json.loads((self.path / MANIFEST).read_bytes())
            files: dict[str, str] = document["files"]
            if document["checksum"] == checksum(json.dumps(files).encode()):
                return files
        except (FileNotFoundError, NotADirectoryError):
            raise absence(self.path / MANIFEST, "is missing", self._record) from None
        except (ValueError, KeyError, TypeError):
            pass
        raise DamagedError(self.path / MANIFEST, "is damaged")

    def read(self, name: str) -> bytes:
        """One file, exactly as it was written."""
        return storage(self.path / name).read(self.manifest[name], partial(self._fetch, name))

    def extent(self, name: str) -> Extent:
        """The place on this machine from which parts of one file can be read, once checked."""
        return storage(self.path / name).extent(self.manifest[name], partial(self._fetch, name))

    def damage(self, *, thorough: bool = False) -> list[DamagedError]:
        """An error for each file that does not match the manifest.

        Unless `thorough`, a group that its storage knows to be whole is not read again.
        """
        found = self._damage() if thorough else storage(self.path).damage(self._damage)
        if found is None:
            return [absence(self.path / MANIFEST, "is missing", self._record)]
        return found

    def _damage(self) -> list[DamagedError]:
        def damage_to(name: str) -> DamagedError | None:
            try:
                self._fetch(name)
            except DamagedError as error:
                return error
            return None

        try:
            names = list(self.manifest)
        except DamagedError as error:
            return [error]
        return list(filter(None, storage(self.path).side_by_side(damage_to, names)))

    def _fetch(self, name: str) -> bytes:
        expected = self.manifest[name]
        try:
            content = (self.path / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            raise absence(self.path / name, "is missing", self._record) from None
        if checksum(content) == expected:
            return content
        storage(self.path).note_damage()
        raise DamagedError(self.path / name, "is damaged")

    @cached_property
    def _metadata(self) -> Any:
        return json.loads(self.read(METADATA))


@dataclass(frozen=True)
class StoredArray:
    """A lazy array: a reference that reads, and checks, only the chunks that are asked for."""

    group: Group
    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.group.layouts[self.name]["shape"])

    @property
    def dtype(self) -> np.dtype[Any]:
        name = self.group.layouts[self.name]["data_type"]
        return np.dtypes.StringDType() if name == "string" else np.dtype(name)

    @property
    def dims(self) -> tuple[str, ...]:
        return tuple(self.group.layouts[self.name]["dimension_names"])

    @property
    def chunk_rows(self) -> int:
        grid = self.group.layouts[self.name]["chunk_grid"]
        return int(grid["configuration"]["chunk_shape"][0])

    def chunk_name(self, number: int) -> str:
        return f"{self.name}/c/{number}" + "/0" * (len(self.shape) - 1)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, selection: Any, /) -> Array:
        from anlle.store.zarr_read import read_array

        group, name = self.group, self.name
        read = partial(read_array, group.read, name, group.layouts[name])
        rows, *rest = selection if isinstance(selection, tuple) else (selection,)
        if isinstance(rows, slice | int) and (getattr(rows, "step", None) or 1) > 0:
            values = read(rows)
            rows = slice(None) if isinstance(rows, slice) else ...
        else:
            values = read(slice(None))
        selected: Array = values[(rows, *rest)]
        return selected

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype=dtype)

    def __repr__(self) -> str:
        return f"<stored array {self.name} ({self._sizes()}) {self.dtype}>"

    def _repr_html_(self) -> str:
        return f"<table>{_HTML_HEAD}{self._html_row()}</table>"

    def _html_row(self) -> str:
        cells = (self.name, self._sizes(), str(self.dtype))
        return "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in cells) + "</tr>"

    def _sizes(self) -> str:
        return ", ".join(f"{dim}: {size}" for dim, size in zip(self.dims, self.shape, strict=True))


def as_bytes(hashes: Array) -> Array:
    """Hashes as they are stored, (n, 16) uint8: Zarr v3 has no fixed-width byte strings."""
    return np.ascontiguousarray(hashes).view(np.uint8).reshape(len(hashes), HASH.itemsize)


def as_hashes(stored: Array) -> Array:
    return np.ascontiguousarray(stored).view(HASH)[:, 0]
