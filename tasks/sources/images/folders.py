"""Images on disk: a folder of them, or just one."""

import hashlib
import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.store.groups import METADATA
from anlle.tasks.sources.base import Source, UnreadableError
from anlle.tasks.sources.images.files import (
    MOST_FILE_BYTES,
    File,
    FileList,
    Other,
    Refused,
    oversized,
)
from anlle.tasks.sources.images.naming import describes_images, is_hidden, is_image, storable
from anlle.tasks.sources.images.source import ImageSource
from anlle.tasks.sources.limits import require_few_paths


def open_images(path: Path, config: Config) -> Source:
    def list_files() -> Iterable[File]:
        if path.is_dir():
            return _files_below(path)
        return [_file(storable(path.name), str(path), path.stat())]

    def version() -> str:
        return hashlib.sha256("\0".join(files.stamps()).encode()).hexdigest()

    files = FileList(list_files)
    return ImageSource(path, version, files, config)


def _files_below(root: Path) -> Iterator[File]:
    """All files below `root`. Links are followed, unless they lead back to a folder above."""
    above = frozenset(_identity(parent) for parent in root.resolve().parents)
    waiting, visits = [(str(root), "", above)], Counter[tuple[int, int]]()
    while waiting:
        folder, prefix, above = waiting.pop()
        try:
            if (identity := _identity(folder)) in above:
                continue
            visits[identity] += 1
            require_few_paths(folder, visits[identity])
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if not is_hidden(entry.name)}
        except OSError as error:
            if not prefix:
                raise InputError(f"Cannot list {root}: {error.strerror}.") from None
            yield Refused(prefix, f"the folder cannot be listed: {error.strerror}")
            continue
        if METADATA in entries:
            continue
        for name in sorted(entries):
            entry, id_ = entries[name], prefix + (name if name.isascii() else storable(name))
            try:
                if entry.is_dir():
                    waiting.append((entry.path, id_ + "/", above | {identity}))
                elif is_image(name) or describes_images(name):
                    yield _file(id_, entry.path, entry.stat())
                else:
                    if "." not in name:
                        entry.stat()  # Fails for a link to a folder on a disk that is not there.
                    yield Other(id_)
            except OSError as error:
                yield Refused(id_, f"it cannot be opened: {error.strerror}")


def _identity(folder: str | Path) -> tuple[int, int]:
    status = Path(folder).stat()
    return status.st_dev, status.st_ino


def _file(id_: str, path: str, status: os.stat_result) -> File:
    if not stat.S_ISREG(status.st_mode):
        return Refused(id_, "it is not a regular file")
    if status.st_size > MOST_FILE_BYTES:
        return oversized(id_, status.st_size)
    return _DiskFile(id_, _stamp(id_, status), path)


def _stamp(id_: str, status: os.stat_result) -> str:
    return f"{id_}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@dataclass(slots=True)
class _DiskFile:
    """An image file on disk."""

    id: str
    stamp: str
    path: str

    def read(self) -> bytes:
        try:
            with open(self.path, "rb", buffering=0) as file:  # noqa: PTH123 - once for each file
                content = file.readall()
                if _stamp(self.id, os.fstat(file.fileno())) == self.stamp:
                    return content
        except OSError as error:
            raise UnreadableError(f"it cannot be opened: {error.strerror}", may_pass=True) from None
        raise UnreadableError("it changed while the folder was being read", may_pass=True)
