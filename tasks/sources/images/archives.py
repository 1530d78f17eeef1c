"""What zip and tar archives share. They are read in place, and never unpacked to disk."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.base import stamp
from anlle.tasks.sources.images.naming import is_hidden, storable
from anlle.tasks.sources.limits import MOST_EXPANSION, expands_too_much

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@dataclass
class Member:
    """An image file inside an archive."""

    id: str
    stamp: str
    unpack: Callable[[], bytes]

    def read(self) -> bytes:
        return self.unpack()


@dataclass(frozen=True)
class Archive:
    """An archive of image files. `version` changes whenever the archive does."""

    path: Path
    version: str

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        self._require_unchanged()
        try:
            with self.path.open("rb") as file:
                yield file
        except (*DAMAGE, UnicodeDecodeError, NotImplementedError) as error:
            raise self._damaged(error) from None
        self._require_unchanged()

    def _require_unchanged(self) -> None:
        if stamp(self.path) != self.version:
            raise InputError(f"{self.path} changed while it was being read. Run again.")

    def _damaged(self, cause: object) -> InputError:
        first_line = str(cause).partition("\n")[0].rstrip(":")
        return InputError(
            f"Cannot read the archive {self.path} ({first_line}). If it is damaged or cut short, "
            "copy or pack it again."
        )

    def _limit_expansion(self, unpacked: int, packed: int) -> None:
        if expands_too_much(unpacked, packed):
            raise InputError(
                f"{self.path} unpacks to more than {MOST_EXPANSION} times its size, which is the "
                "limit. If you trust it, unpack it and use the folder."
            )

    def _member_id(self, name: str) -> str | None:
        """The id of the member with this name, or None for a folder or a hidden file."""
        parts = storable(name).replace("\0", r"\x00").split("/")
        if ".." in parts:
            raise InputError(
                f"{self.path} holds {storable(name)!r}, which points outside the archive. "
                "Pack it again from the folder that holds the images."
            )
        parts = [part for part in parts if part not in ("", ".")]
        return None if name.endswith("/") or any(map(is_hidden, parts)) else "/".join(parts)
