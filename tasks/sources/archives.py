"""Images in zip and tar archives, read in place. Nothing is ever unpacked to disk."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.base import Source, stamp
from anlle.tasks.sources.files import (
    MOST_FILE_BYTES,
    File,
    Refused,
    Report,
    UnreadableError,
    oversized,
)
from anlle.tasks.sources.images import ImageSource
from anlle.tasks.sources.naming import as_text, is_hidden, is_image

MOST_EXPANSION = 500
# Any archive may unpack to this much: padding alone makes a tiny tar expand a hundredfold.
_HARMLESS_BYTES = 4_000_000
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800


def open_zip(path: Path, config: Config) -> Source:
    return ImageSource(path, _Zip(path, stamp(path)), config, packed=True)


def open_tar(path: Path, config: Config) -> Source:
    return ImageSource(path, _Tar(path, stamp(path)), config, packed=True)


@dataclass
class _Member:
    id: str
    stamp: str
    unpack: Callable[[], bytes]

    def read(self) -> bytes:
        return self.unpack()


@dataclass(frozen=True)
class _Archive:
    path: Path
    version: str

    def fingerprint(self) -> object:
        return self.version

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        self._require_unchanged()
        try:
            with self.path.open("rb") as file:
                yield file
        except (*_DAMAGE, UnicodeDecodeError, NotImplementedError) as error:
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
        if unpacked > max(MOST_EXPANSION * packed, _HARMLESS_BYTES):
            raise InputError(
                f"{self.path} unpacks to more than {MOST_EXPANSION} times its size, which is the "
                "limit. If you trust it, unpack it and use the folder."
            )

    def _image_id(self, name: str) -> str | None:
        parts = as_text(name).replace("\0", r"\x00").split("/")
        if ".." in parts:
            raise InputError(
                f"{self.path} holds {as_text(name)!r}, which points outside the archive. "
                "Pack it again from the folder that holds the images."
            )
        parts = [part for part in parts if part not in ("", ".")]
        return "/".join(parts) if is_image(name) and not any(map(is_hidden, parts)) else None


class _Zip(_Archive):
    def walk(self, report: Report) -> Iterator[File]:
        with self._opened() as file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            self._limit_expansion(sum(each.file_size for each in members), self.path.stat().st_size)
            ids = [self._image_id(_zip_name(member)) for member in members]
            for done, (id_, member) in enumerate(zip(ids, members, strict=True)):
                if done % 64 == 0:
                    report(done, len(members))
                if id_ is None:
                    continue
                if member.flag_bits & _ENCRYPTED_FLAG:
                    yield Refused(id_, "it is encrypted; unpack the archive first")
                elif member.file_size > MOST_FILE_BYTES:
                    yield oversized(id_, member.file_size)
                else:
                    version = f"{member.file_size}:{member.CRC}:{member.date_time}"
                    yield _Member(id_, f"{id_}:{version}", partial(_unzip, archive, member))


def _zip_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        # macOS writes UTF-8 without saying so, which zipfile then takes for code page 437.
        name = name.encode("cp437").decode(errors="surrogateescape")
    return name.replace("\\", "/")


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except (*_DAMAGE, NotImplementedError) as error:
        # A sound copy of the archive would give this member the same stamp.
        raise UnreadableError(f"it cannot be unpacked: {error}", may_pass=True) from None


class _Tar(_Archive):
    def walk(self, report: Report) -> Iterator[File]:
        """Only ever forwards: a step back in a compressed tar starts again from its beginning."""
        with self._opened() as file, tarfile.open(fileobj=file, encoding="utf-8") as archive:
            packed, unpacked = self.path.stat().st_size, 0
            for done, member in enumerate(archive):
                self._limit_expansion(unpacked := unpacked + member.size, packed)
                if done % 64 == 0:
                    report(file.tell(), packed)
                if member.isdir() or (id_ := self._image_id(member.name)) is None:
                    continue
                if not member.isfile():
                    yield Refused(id_, "it is a link; pack the file itself")
                elif member.size > MOST_FILE_BYTES:
                    yield oversized(id_, member.size)
                else:
                    # A tar has no checksums of contents, and its times are often all alike.
                    version = f"{member.offset}:{self.version}"
                    yield _Member(id_, f"{id_}:{version}", partial(self._untar, archive, member))
            self._require_end(archive.fileobj.read)

    def _untar(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
        try:
            file = archive.extractfile(member)
            assert file is not None
            return file.read()
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def _require_end(self, read: Callable[[int], bytes]) -> None:
        """tarfile takes a damaged or missing header for the end. The true end is all zeros."""
        rest = read(1 << 20)
        if not rest or any(rest):
            raise self._damaged("it breaks off before its end")
