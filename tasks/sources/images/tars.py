"""Images in a tar archive, compressed or not."""

import tarfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.images.archives import DAMAGE, Archive, Member
from anlle.tasks.sources.images.files import MOST_FILE_BYTES, File, Refused, Report, oversized

_MOST_HEADER_BYTES = 1 << 24


@dataclass
class _HeaderStream:
    """A tar's content while a header is read: tarfile asks for a long name or pax header whole."""

    name: object
    stream: Any

    def read(self, size: int) -> Any:
        if size > _MOST_HEADER_BYTES:
            raise InputError(
                f"{self.name} has a header of {size:,} bytes; the limit is "
                f"{_MOST_HEADER_BYTES:,}. Pack it again without extended attributes."
            )
        return self.stream.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


class _Header(tarfile.TarInfo):
    """A tar header of limited size."""

    @classmethod
    def fromtarfile(cls, archive: Any) -> Self:
        stream = archive.fileobj
        archive.fileobj = _HeaderStream(archive.name, stream)
        try:
            return super().fromtarfile(archive)
        finally:
            archive.fileobj = stream


class Tar(Archive):
    """The image files of a tar archive."""

    def walk(self, report: Report) -> Iterator[File]:
        """The members in stored order: a step back in a compressed tar would unpack it again."""
        with (
            self._opened() as file,
            tarfile.open(fileobj=file, encoding="utf-8", tarinfo=_Header) as archive,
        ):
            packed, unpacked, headers = self.path.stat().st_size, 0, 0
            for done, member in enumerate(archive):
                self._limit_expansion(unpacked := unpacked + member.size, packed)
                # Headers are slow to read, so they are held against what has been read so far.
                headers += member.offset_data - member.offset
                self._limit_expansion(headers, file.tell())
                if done % 64 == 0:
                    report(file.tell(), packed)
                if member.isdir() or (id_ := self._member_id(member.name)) is None:
                    continue
                if not member.isfile():
                    yield Refused(id_, "it is a link; pack the file itself")
                elif member.size > MOST_FILE_BYTES:
                    yield oversized(id_, member.size)
                else:
                    # A tar has no checksums of contents, and its times are often all alike.
                    version = f"{member.offset}:{self.version}"
                    yield Member(id_, f"{id_}:{version}", partial(self._untar, archive, member))
            self._require_end(archive.fileobj.read)

    def _untar(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
        try:
            file = archive.extractfile(member)
            assert file is not None
            return file.read()
        except DAMAGE as error:
            raise self._damaged(error) from None

    def _require_end(self, read: Callable[[int], bytes]) -> None:
        """Raise unless only zeros follow: tarfile takes a damaged or missing header for the end."""
        rest = read(1 << 20)
        if not rest or any(rest):
            raise self._damaged("it breaks off before its end")
