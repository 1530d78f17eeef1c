"""Images in a zip archive."""

import bz2
import copy
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from anlle.configs.schema import Config
from anlle.tasks.sources.base import Source, UnreadableError, stamp
from anlle.tasks.sources.images.archives import DAMAGE, Archive, Member
from anlle.tasks.sources.images.files import MOST_FILE_BYTES, File, Refused, Report, oversized
from anlle.tasks.sources.images.source import ImageSource

_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_UNICODE_PATH = 0x7075
# LZMA expands at most about 7,000 times, so a step unpacks to under 30 MB.
_LZMA_STEP_BYTES = 4096


def open_zip(path: Path, config: Config) -> Source:
    version = stamp(path)
    return ImageSource(path, lambda: version, _Zip(path, version), config, packed=True)


class _Zip(Archive):
    """The image files of a zip archive."""

    def walk(self, report: Report) -> Iterator[File]:
        with self._opened() as file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            self._limit_expansion(sum(each.file_size for each in members), self.path.stat().st_size)
            ids = [self._member_id(_zip_name(member)) for member in members]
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
    """The member's name. `filename` ignores the Unicode Path field before Python 3.12."""
    # macOS writes UTF-8 without saying so, which zipfile then takes for code page 437.
    stored = member.orig_filename.encode("utf-8" if member.flag_bits & _UTF8_FLAG else "cp437")
    name = (_unicode_path(member.extra, stored) or stored).decode(errors="surrogateescape")
    return name.partition("\0")[0].replace("\\", "/")


def _unicode_path(extra: bytes, stored: bytes) -> bytes:
    """The name in UTF-8 that Windows archivers add. It is void once the member is renamed."""
    version_and_checksum = struct.pack("<BL", 1, zlib.crc32(stored))
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH and field.startswith(version_and_checksum):
            return field.removeprefix(version_and_checksum)
    return b""


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """The member's bytes, up to its declared size. zipfile keeps to that only with deflate."""
    try:
        if member.compress_type == zipfile.ZIP_BZIP2:
            return _bunzip(archive, member)
        with archive.open(member) as file:
            if member.compress_type == zipfile.ZIP_LZMA:
                return b"".join(iter(partial(file.read, _LZMA_STEP_BYTES), b""))
            return file.read(member.file_size)
    except (*DAMAGE, NotImplementedError) as error:
        # A sound copy of the archive would give this member the same stamp.
        raise UnreadableError(f"it cannot be unpacked: {error}", may_pass=True) from None


def _bunzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """A bzip2 member's bytes, up to its declared size. Four kilobytes may unpack to gigabytes."""
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
    del raw.CRC  # It is that of the unpacked bytes.
    content = bz2.BZ2Decompressor().decompress(archive.read(raw), member.file_size)
    if zlib.crc32(content) != member.CRC:
        raise zipfile.BadZipFile("its checksum is wrong")
    return content
