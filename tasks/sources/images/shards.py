"""A folder of shards, WebDataset's or Hugging Face's, as one source of images."""

import json
import math
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.records import Skipped
from anlle.tasks.sources.base import TEXT, Fetched, ReadAs, SampleSink, Scan, Source, stamp
from anlle.tasks.sources.images.archives import Member
from anlle.tasks.sources.images.cursor import Cursor
from anlle.tasks.sources.images.files import File, Report
from anlle.tasks.sources.images.folders import open_images
from anlle.tasks.sources.images.labelling import Labelling
from anlle.tasks.sources.images.layout import by_folders
from anlle.tasks.sources.images.listing import Listing, Shard
from anlle.tasks.sources.images.naming import storable
from anlle.tasks.sources.images.shard_folders import Sharded, shard_of, shards_in
from anlle.tasks.sources.images.source import ImageSource
from anlle.tasks.sources.images.webdataset import TarImages
from anlle.tasks.sources.parts import part_in

_LISTINGS = "listings"
# Raise this when a listing of the same shard comes to hold something else.
_LISTING_VERSION = 2


def open_shards(path: Path, config: Config) -> Source:
    return _ShardFolder(path, config)


@dataclass(frozen=True)
class _Entry:
    """A shard as the folder shows it. `name` is its path below the folder."""

    path: Path
    name: str
    version: str

    def open(self, config: Config) -> Shard:
        if self.name.lower().endswith(".parquet"):
            from anlle.tasks.sources.images.parquet import ParquetImages

            return ParquetImages(self.path, self.version, config.source)
        return TarImages(self.path, self.version, config.source)

    @cached_property
    def part(self) -> str:
        return next(filter(None, map(part_in, self.name.split("/"))), "")


@dataclass(frozen=True)
class _ShardFolder:
    """A folder of shards. Their listings are cached, so a scan opens only those that changed."""

    path: Path
    config: Config

    def fingerprint(self) -> object:
        return [self._images({}).fingerprint(), len(self._found.strays)]

    def scan(self, sink: SampleSink) -> Scan:
        known = dict(map(_loaded, filter(None, sink.file_cache.get(_LISTINGS, ()))))
        listings, skipped = {}, []
        for entry in self._entries:
            try:
                listings[entry] = known.get(self._key(entry)) or entry.open(self.config).listing()
            except InputError as error:
                skipped.append(Skipped(id=entry.name, reason=str(error).rstrip(".")))
        filled = {entry: listing for entry, listing in listings.items() if listing.ids}
        self._require_enough(len(filled), skipped)
        if not filled:  # Then it is a folder like any other, and its error lists what it holds.
            return open_images(self.path, self.config).scan(sink)
        scan = self._images(filled).scan(sink)
        if strays := self._found.strays:
            note = f"{counted(len(strays), 'image file')} beside the shards left out"
            scan = scan.noting(note)
        cache = scan.file_cache | {_LISTINGS: self._dumped(listings, scan.file_cache)}
        return replace(scan, skipped=skipped + scan.skipped, file_cache=cache)

    def read_files(self, ids: Collection[str]) -> Iterator[tuple[str, Fetched]]:
        named = set(map(shard_of, ids))
        entries = [entry for entry in self._entries if shard_of(entry.name) in named]
        listings = {entry: entry.open(self.config).listing() for entry in entries}
        return self._images(listings).read_files(ids)

    @cached_property
    def _found(self) -> Sharded:
        return shards_in(self.path, self.config.source) or Sharded([], [])

    @cached_property
    def _entries(self) -> list[_Entry]:
        return [
            _Entry(self.path / name, storable(name), stamp(self.path / name))
            for name in self._found.shards
        ]

    def _images(self, listings: dict[_Entry, Listing]) -> ImageSource:
        version = [[entry.name, entry.version] for entry in self._entries]
        files = _Listed(listings, self.config)
        return ImageSource(
            self.path, lambda: version, files, self.config, labelling=files.labelling
        )

    def _key(self, entry: _Entry) -> str:
        """A listing's key in the file cache, which scans with other label and id settings share."""
        source = self.config.source
        columns = (source.label_column, source.id_column, source.has_own_labels)
        return repr((_LISTING_VERSION, entry.name, entry.version, *columns))

    def _dumped(self, listings: dict[_Entry, Listing], file_cache: dict[str, Array]) -> Array:
        """The listings as JSON, padded to a row for each image like the cache's other arrays."""
        rows = np.full(len(file_cache["stamps"]), "", TEXT)
        for row, (entry, listing) in zip(range(len(rows)), listings.items(), strict=False):
            rows[row] = json.dumps([self._key(entry), vars(listing)], default=asdict)
        return rows

    def _require_enough(self, n_read: int, skipped: list[Skipped]) -> None:
        total, share = n_read + len(skipped), self.config.source.max_unreadable
        if skipped and (not n_read or len(skipped) > math.ceil(round(share * total, 6))):
            raise InputError(
                f"{len(skipped):,} of the {total:,} shards in {self.path} cannot be read, and "
                f"source.max_unreadable allows {100 * share:g}%. {skipped[0].reason}."
            )


def _loaded(text: str) -> tuple[str, Listing]:
    key, fields = json.loads(text)
    told = ReadAs(**fields.pop("read_as"))
    return key, Listing(**fields, read_as=replace(told, notes=tuple(told.notes)))


@dataclass(frozen=True)
class _Listed:
    """The image files that the listings name. A shard is opened once one of its files is read."""

    listings: dict[_Entry, Listing]
    config: Config

    def walk(self, report: Report) -> Iterator[File]:
        done, total = 0, sum(len(listing.ids) for listing in self.listings.values())
        for entry, listing in self.listings.items():
            cursor = Cursor(self._files(entry))
            for row, id_ in enumerate(listing.ids):
                if done % 256 == 0:
                    report(done, total)
                done += 1
                version = f"{entry.name}/{id_}:{row}:{entry.version}"
                yield Member(f"{entry.name}/{id_}", version, partial(_read, cursor, row))

    def labelling(self, ids: list[str]) -> Labelling:
        homes = {
            f"{entry.name}/{id_}": (entry.part, id_)
            for entry, listing in self.listings.items()
            for id_ in listing.ids
        }
        listing, folders = self._joined(), by_folders([homes[id_][1] for id_ in ids], packed=True)
        if any(listing.labels):  # Folders inside such shards tell of how they were packed.
            folders = replace(folders, labels=[""] * len(ids), doubt="")
        own = listing.over(folders, ids)
        read_as = replace(own.read_as, ids=f"each shard's name and {own.read_as.ids}")
        parts = [homes[id_][0] for id_ in ids]
        if not any(parts):
            return replace(own, read_as=read_as)
        return replace(own, parts=parts, read_as=replace(read_as, parts="the shards' paths"))

    def _files(self, entry: _Entry) -> Iterator[File]:
        yield from entry.open(self.config).walk(lambda *_: None)

    def _joined(self) -> Listing:
        listings = self.listings.values()
        typical = next((each for each in listings if any(each.labels)), next(iter(listings)))
        return replace(
            typical,
            ids=[
                f"{entry.name}/{id_}" for entry, each in self.listings.items() for id_ in each.ids
            ],
            labels=[label for each in listings for label in each.labels],
            warnings=next((each.warnings for each in listings if each.warnings), []),
            user_columns={
                name: [c for e in listings for c in e.user_columns.get(name, [""] * len(e.ids))]
                for name in dict.fromkeys(name for each in listings for name in each.user_columns)
            },
        )


def _read(cursor: Cursor[File], row: int) -> bytes:
    return cursor.at(row).read()
