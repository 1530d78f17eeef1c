"""Samples, or their features, kept by content hash in immutable segments.

Growth adds a segment and rewrites nothing. No stage records where a sample lies, only its hash,
so segments can be merged or thinned without touching any result.
"""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any
from uuid import uuid4

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.samples import HASH, distinct, lookup
from anlle.store.copies import Extent
from anlle.store.files import groups_in, remove, storage
from anlle.store.groups import DamagedError, Group, absence, as_bytes, as_hashes
from anlle.store.keys import digest
from anlle.store.locations import Location

SEGMENT_BYTES = 1 << 26
_MOST_SMALL = 8
# A system call for one row costs about as much as reading this many bytes more.
_READ_CALL_BYTES = 1 << 14
_AXES = {1: "feature", 2: "height width", 3: "height width channel"}


@dataclass(frozen=True)
class SegmentSet:
    """The segments that hold a family: all stored vectors of one kind, shape and dtype."""

    path: Location
    record: Location | None = field(default=None, compare=False)

    @property
    def incomplete(self) -> DamagedError:
        return absence(self.path, "lacks some of the samples", self.record)

    def segments(self) -> list[Group]:
        return [Group(path, self.record) for path in groups_in(self.path)]

    def hashes(self) -> Array:
        """Every hash held, sorted."""
        held = storage(self.path).side_by_side(lambda segment: segment.hashes, self.segments())
        return np.unique(np.concatenate([np.empty(0, HASH), *held]))

    def holds(self, hashes: Array) -> Array:
        return lookup(self.hashes(), hashes) >= 0

    def holds_all(self, group: Group) -> bool:
        """Whether it has every one of the group's `hashes`."""
        return storage(group.path).passes(
            self.path.name, self.keys, lambda: bool(self.holds(group.hashes).all())
        )

    def keys(self) -> list[str]:
        """The segments' names, which are digests of the hashes in them."""
        return [segment.key for segment in self.segments()]

    def damage(self) -> list[DamagedError]:
        return [found for _, damage in self._damage_of_each() for found in damage]

    def _damage_of_each(self) -> list[tuple[Group, list[DamagedError]]]:
        return storage(self.path).side_by_side(lambda each: (each, each.damage()), self.segments())

    def add(self, hashes: Array, values: Array) -> Group:
        from anlle.store.zarr_io import write_group

        # In hash order, consecutive samples are consecutive rows in every segment.
        first, _ = distinct(hashes)
        variables = {
            "hashes": ("sample byte", as_bytes(hashes[first])),
            "values": (f"sample {_AXES[values.ndim - 1]}", values[first]),
        }
        return write_group(self.path / digest(hashes[first]), variables, {})

    def rows(self, hashes: Rows) -> "SegmentRows":
        """The values of the samples with these stored (n, 16) hashes, flattened."""
        return SegmentRows(self, hashes)

    def repair(self) -> list[DamagedError]:
        """Drop what is damaged, keeping every chunk that is whole. Returns the damage."""
        found = []
        for segment, damage in self._damage_of_each():
            if damage:
                found += damage
                saved = list(_whole_chunks(segment))
                kept = self.add(*map(np.concatenate, zip(*saved, strict=True))) if saved else None
                if kept is None or kept.path != segment.path:
                    remove(segment.path)
        return found

    def compact(self, live: Array, *, dry_run: bool = False) -> tuple[int, int]:
        """Purge all but the sorted `live` hashes, and merge small segments.

        Returns the rows purged and their bytes. A damaged segment is left for a run to repair.
        """
        thinned: list[tuple[Group, Array]] = []
        small: list[tuple[Group, Array]] = []
        purged, freed, unseen = 0, 0, np.ones(len(live) + 1, dtype=bool)
        unseen[-1] = False  # `lookup` gives -1 for a hash that is not live.
        for segment in self.segments():
            if segment.damage():
                continue
            index = lookup(live, segment.hashes)
            keep = unseen[index]
            unseen[index] = False
            if dead := int((~keep).sum()):
                thinned.append((segment, keep))
                purged, freed = purged + dead, freed + segment.n_bytes * dead // len(keep)
            elif segment.n_bytes < SEGMENT_BYTES // _MOST_SMALL:
                small.append((segment, keep))
        if not dry_run:
            self._merge(thinned + (small if len(small) > _MOST_SMALL else []))
        return purged, freed

    def _merge(self, parts: list[tuple[Group, Array]]) -> None:
        """Replace these segments by fewer, which hold the rows that each one's mask keeps.

        Each new segment is whole before its parts go, so a crash leaves copies at worst.
        """
        sizes = np.cumsum([segment.n_bytes * keep.mean() for segment, keep in parts])
        written = set()
        for _, numbers in groupby(range(len(parts)), lambda i: sizes[i] // SEGMENT_BYTES):
            batch = [parts[i] for i in numbers]
            rows = [(part.hashes[keep], part["values"][keep]) for part, keep in batch if keep.any()]
            if rows:
                hashes, values = map(np.concatenate, zip(*rows, strict=True))
                path = self.path / digest(np.sort(hashes))
                written.add(self.add(hashes, values).path if Group(path).damage() else path)
            for segment, _ in batch:
                if segment.path not in written:
                    remove(segment.path)


@dataclass(frozen=True)
class SegmentRows:
    """A lazy (n, n_features) array of the vectors with the given hashes.

    Rows are read straight from the segments' chunk files, so the cost is that of the rows asked
    for.
    """

    segment_set: SegmentSet
    hashes: Rows = field(compare=False)
    # Names this view in the cache of each process that it travels to.
    token: str = field(default_factory=lambda: uuid4().hex)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        return _locate(self).chunks[0].shape[1:]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.hashes.shape[0], math.prod(self.sample_shape))

    @property
    def dtype(self) -> np.dtype[Any]:
        return _locate(self).chunks[0].dtype

    def __getitem__(self, rows: slice | Array, /) -> Array:
        try:
            return _locate(self).read(rows)
        except (DamagedError, FileNotFoundError):
            # Readers hold no lock, so the segments may have been merged since they were listed.
            _locate.cache_clear()
            return _locate(self).read(rows)


@dataclass
class _Chunk:
    """One uncompressed chunk file of a segment's values."""

    segment: Group
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    extent: Extent | None = None

    def load(self) -> Extent:
        """The place from which its rows can be read. The first call verifies its checksum."""
        self.extent = self.extent or self.segment.extent(self.name)
        return self.extent

    def copy(self, rows: Array, out: Array, out_rows: Array) -> None:
        """out[out_rows] = chunk[rows]"""
        extent, row_bytes = self.load(), out.strides[0]
        with extent.open() as file:
            descriptor, size = file.fileno(), self.shape[0] * row_bytes
            if len(rows) * _READ_CALL_BYTES > size:
                whole = np.frombuffer(os.pread(descriptor, size, extent.start), out.dtype)
                out[out_rows] = whole.reshape(self.shape[0], -1)[rows]
                return
            starts = extent.start + rows.astype(np.int64) * row_bytes
            for start, out_row in zip(starts.tolist(), out_rows.tolist(), strict=True):
                os.preadv(descriptor, [out[out_row].data], start)


@dataclass(frozen=True)
class _Locations:
    """For each row of a `SegmentRows`, the chunk that holds it and its row in that chunk."""

    chunks: list[_Chunk]
    chunk_of: Array
    row_in_chunk: Array

    def read(self, rows: slice | Array) -> Array:
        chunk_of, row_in_chunk = self.chunk_of[rows], self.row_in_chunk[rows]
        first = self.chunks[0]
        values = np.empty(
            (len(chunk_of), math.prod(first.shape[1:])), first.dtype.newbyteorder("<")
        )
        order = np.argsort(chunk_of, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(chunk_of[order])) + 1) if len(order) else []
        chunks = [self.chunks[chunk_of[part[0]]] for part in parts]
        unread = (chunk for chunk in chunks if not chunk.extent)
        storage(first.segment.path).side_by_side(_Chunk.load, unread)
        for chunk, part in zip(chunks, parts, strict=True):
            chunk.copy(row_in_chunk[part], values, part)
        return values


@lru_cache(maxsize=4)
def _locate(view: SegmentRows) -> _Locations:
    wanted = as_hashes(view.hashes[:])
    chunks: list[_Chunk] = []
    held, chunk_of, row_in_chunk = [np.empty(0, HASH)], [], []
    damage = view.segment_set.incomplete
    for segment in view.segment_set.segments():
        try:
            hashes, values = segment.hashes, segment["values"]
        except DamagedError as error:
            damage = error
            continue
        number, row = np.divmod(np.arange(len(hashes), dtype=np.int32), values.chunk_rows)
        held.append(hashes)
        chunk_of.append(number + len(chunks))
        row_in_chunk.append(row)
        shape = (values.chunk_rows, *values.shape[1:])
        names = map(values.chunk_name, range(number[-1] + 1))
        chunks += [_Chunk(segment, name, shape, values.dtype) for name in names]
    everything = np.concatenate(held)
    order, _ = distinct(everything)
    index = lookup(everything[order], wanted)
    if (index < 0).any():
        raise damage
    at = order[index]
    return _Locations(chunks, np.concatenate(chunk_of)[at], np.concatenate(row_in_chunk)[at])


def _whole_chunks(segment: Group) -> Iterator[tuple[Array, Array]]:
    try:
        hashes, values = segment.hashes, segment["values"]
    except DamagedError:
        return
    for start in range(0, len(hashes), values.chunk_rows):
        span = slice(start, start + values.chunk_rows)
        try:
            yield hashes[span], values[span]
        except DamagedError:
            continue
