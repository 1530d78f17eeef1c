"""A source in a bucket. A listing tells what has changed, without a file being read."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.store.files import storage
from anlle.store.groups import METADATA
from anlle.store.keys import digest
from anlle.store.locations import BucketPath
from anlle.store.s3 import Entry, refusal_as_input_error
from anlle.tasks.sources.arrays.idx import IDX_ENDINGS, labels_among
from anlle.tasks.sources.base import Fetched, NoFilesError, SampleSink, Scan, Source
from anlle.tasks.sources.images.fetching import BucketFile, fetched_by_id
from anlle.tasks.sources.images.file_cache import reads_heic
from anlle.tasks.sources.images.files import MOST_FILE_BYTES, File, FileList, Other, oversized
from anlle.tasks.sources.images.naming import (
    IMAGE_ENDINGS,
    describes_images,
    is_hidden,
    is_image,
    is_zarr,
)
from anlle.tasks.sources.images.shard_folders import SHARD_ENDINGS, shard_of, shards_among
from anlle.tasks.sources.images.source import ImageSource
from anlle.tasks.sources.labels.source import labels_stamp

# Any other single file is a table or an array, which is known without a download.
_MAY_HOLD_FILES = (".zip", *SHARD_ENDINGS, *IMAGE_ENDINGS)


def open_in_bucket(
    path: BucketPath, config: Config, open_local: Callable[[Config], Source]
) -> Source:
    """The source at an address. Loose images are fetched singly; all else is read from a copy."""
    with refusal_as_input_error():
        own = path.entry()
        entries = {"": own} if own else path.entries()
    if not entries:
        raise InputError(f"The source {path} does not exist, or is empty.")
    if own and path.name.lower().endswith(IDX_ENDINGS) and config.source.has_own_labels:
        with refusal_as_input_error():
            beside = path.parent.entries()
        if labels := labels_among(path.name, beside):
            pair = {path.name: own, labels: beside[labels]}
            return _Copied(path.parent, pair, config, open_local, path.name)
    if own or is_zarr(path.name, entries.__contains__):
        return _Copied(path, entries, config, open_local)
    entries = _visible(entries)
    if found := shards_among(entries, config.source):
        # The strays are copied too, so that the reader counts them as it does on disk.
        names = found.shards + found.strays
        return _Copied(path, {name: entries[name] for name in names}, config, open_local)
    files = FileList(lambda: [_file(path, *each) for each in entries.items()])
    return ImageSource(path, lambda: digest(files.stamps()), files, config)


def _visible(entries: dict[str, Entry]) -> dict[str, Entry]:
    """The entries, less hidden names and Zarr groups, such as a store among the images."""
    groups = {name.removesuffix(METADATA) for name in entries if name.endswith(f"/{METADATA}")}
    outermost: list[str] = []
    for group in sorted(groups):
        if not (outermost and group.startswith(outermost[-1])):
            outermost.append(group)
    skipped = tuple(outermost)
    return {
        name: entry
        for name, entry in entries.items()
        if not name.startswith(skipped) and not any(map(is_hidden, name.split("/")))
    }


def _file(folder: BucketPath, id_: str, entry: Entry) -> File:
    if not (is_image(id_) or describes_images(id_)):
        return Other(id_)
    if entry.size > MOST_FILE_BYTES:
        return oversized(id_, entry.size)
    stamp = f"{id_}:{entry.size}:{entry.etag}"
    return BucketFile(id_, stamp, folder / id_, entry.size, entry.etag)


@dataclass(frozen=True)
class _Copied:
    """A source that is read from a copy on this machine.

    `entries` are the objects to copy, by their names below `path`; "" is `path` itself. The
    source is the one called `main`, or else all of `path`.
    """

    path: BucketPath
    entries: dict[str, Entry]
    config: Config
    open_local: Callable[[Config], Source]
    main: str = ""

    def fingerprint(self) -> object:
        stamps = {name: [each.size, each.etag] for name, each in self.entries.items()}
        return [digest(stamps), labels_stamp(self.config.source), reads_heic()]

    def scan(self, sink: SampleSink) -> Scan:
        with storage(self.path).local_copy(self.entries) as copy:
            scan = self._opened(copy).scan(sink)
        warnings = [each.replace(str(copy), str(self.path)) for each in scan.warnings]
        return replace(scan, warnings=warnings)

    def read_files(self, ids: Collection[str]) -> Iterator[tuple[str, Fetched]]:
        if "" in self.entries and self.path.name.lower().endswith(_MAY_HOLD_FILES):
            names = [""]
        elif any(name.lower().endswith(SHARD_ENDINGS) for name in self.entries):
            named = set(map(shard_of, ids))
            names = [name for name in self.entries if shard_of(name) in named]
        else:
            raise NoFilesError.of(self.path / self.main if self.main else self.path)
        if not names:
            yield from fetched_by_id(FileList(list), ids)
            return
        with storage(self.path).local_copy(names) as copy:
            yield from self._opened(copy).read_files(ids)

    def _opened(self, copy: Path) -> Source:
        source = self.config.source.model_copy(update={"path": copy / self.main})
        return self.open_local(self.config.model_copy(update={"source": source}))
