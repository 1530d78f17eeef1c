"""Images in a zip archive."""

import bz2
import copy
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from anlle.configs.schema import Config
from anlle.tasks.sources.base import Source, stamp
from anlle.tasks.sources.images.archives import DAMAGE, Archive, Member
from anlle.tasks.sources.images.files import (
    MOST_FILE_BYTES,
    File,
    Refused,
    Report,
    UnreadableError,
    oversized,
)
from anlle.tasks.sources.images.source import ImageSource

_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800


def open_zip(path: Path, config: Config) -> Source:
    return ImageSource(path, _Zip(path, stamp(path)), config, packed=True)


class _Zip(Archive):
    """The image files of a zip archive."""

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
                    yield Member(id_, f"{id_}:{version}", partial(_unzip, archive, member))


def _zip_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        # macOS writes UTF-8 without saying so, which zipfile then takes for code page 437.
        name = name.encode("cp437").decode(errors="surrogateescape")
    return name.replace("\\", "/")


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    try:
        if member.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            return _unzip_within_its_size(archive, member)
        with archive.open(member) as file:
            return file.read(member.file_size)
    except (*DAMAGE, NotImplementedError) as error:
        # A sound copy of the archive would give this member the same stamp.
        raise UnreadableError(f"it cannot be unpacked: {error}", may_pass=True) from None


def _unzip_within_its_size(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Except with deflate, zipfile unpacks all that it reads, whatever size was declared."""
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
    del raw.CRC  # It is that of the unpacked bytes.
    packed = archive.read(raw)
    if member.compress_type == zipfile.ZIP_BZIP2:
        content = bz2.BZ2Decompressor().decompress(packed, member.file_size)
    else:
        # Zip has a version before the five bytes of settings, and .lzma a size (unknown) after.
        stream = packed[4:9] + b"\xff" * 8 + packed[9:]
        content = lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(stream, member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile("its checksum is wrong")
    return content
