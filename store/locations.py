"""Where something is kept: a `Path` on disk, or a `BucketPath`, which reads like one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

from anlle.configs.addresses import SCHEME, anchored, bucket_address
from anlle.store import s3


@dataclass
class Fence:
    """The guard of a store's changes. While its lease is held, `check` raises if that is lost."""

    check: Callable[[], None] | None = None


@dataclass(frozen=True, order=True)
class BucketPath:
    """An object in a bucket, or a folder: the objects whose keys go on from it with a slash.

    The paths that are made from one share its `fence`, but for those that travel to a worker.
    """

    bucket: str
    key: str
    fence: Fence = field(default_factory=Fence, compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return BucketPath, (self.bucket, self.key)

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}".removesuffix("/")

    def __truediv__(self, name: str | PurePosixPath) -> Self:
        return replace(self, key=f"{self._prefix}{name}")

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2] or self.bucket

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> Self:
        return replace(self, key=self.key.rpartition("/")[0])

    @property
    def is_leased(self) -> bool:
        """Whether this process is the writer of the store that this path was made from."""
        return self.fence.check is not None

    def as_uri(self) -> str:
        return str(self)

    def mkdir(self, *, parents: bool = False, exist_ok: bool = False) -> None:
        """Do nothing: in a bucket, a folder exists once it holds something."""

    def is_file(self) -> bool:
        return self.entry() is not None

    def is_dir(self) -> bool:
        return bool(s3.listing(self.bucket, self._prefix, first_only=True))

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def entry(self) -> s3.Entry | None:
        """This object's size, ETag and time, or None if there is no such object."""
        # A key sorts before all others that begin with it, so the first one listed is enough.
        entry = self._named_alike(first_only=True).get(self.key)
        return None if entry and not entry.size and self.is_dir() else entry

    def entries(self) -> dict[str, s3.Entry]:
        """Every object below this folder, by its path from here, less the markers of folders.

        Some tools mark a folder with an empty object, with or without a slash at its end.
        """
        found, start = s3.listing(self.bucket, self._prefix), len(self._prefix)
        folders = {key.rpartition("/")[0] for key in found}
        folders |= {each[:at] for each in folders for at, sign in enumerate(each) if sign == "/"}
        return {
            key[start:]: each
            for key, each in found.items()
            if each and key[-1] != "/" and (each.size or key not in folders)
        }

    def tree(self) -> dict[str, s3.Entry]:
        """This object, or all that this folder holds, by their paths from its parent."""
        found, start = self._named_alike(), len(self.parent._prefix)
        own = (key for key in found if key == self.key or key.startswith(self._prefix))
        return {key[start:]: entry for key in own if (entry := found[key])}

    def glob(self, pattern: str, *, folders_only: bool = False) -> list[Self]:
        """What lies directly in this folder, with a name that matches."""
        found = s3.listing(self.bucket, self._prefix, deep=False)
        paths = (replace(self, key=key) for key in found if not (folders_only and found[key]))
        return [
            each for each in paths if each.key != self._prefix and fnmatchcase(each.name, pattern)
        ]

    def read_bytes(self, etag: str | None = None) -> bytes:
        return s3.get(self.bucket, self.key, etag)

    def download(self, file: IO[bytes]) -> None:
        """Write this object to `file` in parts, since it may be larger than memory."""
        s3.download(self.bucket, self.key, file)

    def write_bytes(self, content: bytes | IO[bytes], *, only_new: bool = False) -> str:
        """Write this object, whole or not at all, and return its ETag."""
        self._check()
        return s3.put(self.bucket, self.key, content, only_new=only_new)

    def delete(self, names: Iterable[str]) -> None:
        """Delete the objects with these names below this folder."""
        if keys := [self._prefix + name for name in names]:
            self._check()
            s3.delete(self.bucket, keys)

    def purge_versions(self) -> None:
        """Delete for good what a versioned bucket keeps of the objects that were below here."""
        self._check()
        s3.purge_versions(self.bucket, self._prefix)

    def gets_versions(self) -> bool:
        """Write this object empty, and tell whether the server keeps a version of it."""
        self._check()
        return s3.gets_versions(self.bucket, self.key)

    def _named_alike(self, *, first_only: bool = False) -> dict[str, s3.Entry | None]:
        """The objects whose keys begin with this one."""
        try:
            return s3.listing(self.bucket, self.key, first_only=first_only)
        except s3.DeniedError:  # The usual policy for a folder allows its name only with the slash.
            return s3.listing(self.bucket, self._prefix, first_only=first_only)

    @property
    def _prefix(self) -> str:
        return f"{self.key}/" if self.key else ""

    def _check(self) -> None:
        if self.fence.check:
            self.fence.check()


Location = Path | BucketPath


def location(place: str | Location) -> Location:
    if address := bucket_address(place):
        bucket, _, key = address.removeprefix(SCHEME).partition("/")
        return BucketPath(bucket, key)
    return Path(str(place))


def resolved(place: str | Location) -> Location:
    """The absolute location: a path is taken from the current folder, and links are followed."""
    return location(anchored(place, Path.cwd()))


def below(path: Location, folder: Location) -> PurePosixPath | None:
    """`path` relative to `folder`, or None if it is neither that folder nor inside it."""
    inner, outer = PurePosixPath(str(path)), PurePosixPath(str(folder))
    return inner.relative_to(outer) if inner.is_relative_to(outer) else None
