"""The pages of one TIFF file, each as an image file of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import BufferedReader, BytesIO, FileIO
from itertools import accumulate, islice
from pathlib import Path

from PIL.TiffImagePlugin import BITSPERSAMPLE, ImageFileDirectory_v2, TiffImageFile

from anlle.tasks.sources.base import ReadAs, UnreadableError
from anlle.tasks.sources.images.archives import Member
from anlle.tasks.sources.images.decoding import MOST_PIXELS, is_thumbnail
from anlle.tasks.sources.images.files import File, Refused, Report
from anlle.tasks.sources.images.labelling import Labelling

_BIG_TIFF = 43
# Pillow compares each page with all before it, which is quadratic unless it starts afresh.
_PAGES_PER_OPENING = 1024
# The tags of the offsets and the lengths of a page's pieces, which are strips or tiles.
_STRIPS, _TILES = (273, 279), (324, 325)
# The tags of size, depth, compression, colour, orientation and layout, and the colour profile.
_FORM_TAGS = (256, 257, 258, 259, 262, 274, 277, 278, 284, 317, 322, 323, 338, 339, 34675)


@dataclass(frozen=True)
class Pages:
    """Pages go by their numbers, from 0, and are decoded only when read."""

    path: Path
    version: str

    def are_several(self) -> bool:
        return len(list(islice(self.walk(lambda *_: None), 2))) > 1

    def labelling(self, ids: list[str]) -> Labelling:
        return Labelling([""] * len(ids), [""] * len(ids), ReadAs("page numbers"))

    def walk(self, report: Report) -> Iterator[File]:
        size, page = self.path.stat().st_size, 0
        try:
            with _Stack(FileIO(self.path)) as file:
                for image in file.pages():
                    report(min(file.tell(), size), size)
                    if not is_thumbnail(image):
                        yield Member(str(page), f"{page}:{self.version}", partial(_alone, image))
                    page += 1
        except Exception:  # Pillow answers damage with errors of every kind.
            yield Refused(str(page), "the file is damaged or cut short from this page on")


class _Stack(BufferedReader):
    """A TIFF file whose header can be made to name a later page as the first."""

    _header = b""

    def pages(self) -> Iterator[TiffImageFile]:
        image, seen = TiffImageFile(self), set()
        while True:
            seen.add(image.tag_v2.offset)
            following = image.tag_v2.next
            yield image
            if not following or following in seen:
                return
            if len(seen) % _PAGES_PER_OPENING:
                image.seek(image.tell() + 1)
            else:
                image = self._opened_at(following)

    def read(self, size: int | None = -1, /) -> bytes:
        start, content = self.tell(), super().read(size)
        replaced = self._header[start : start + len(content)]
        return replaced + content[len(replaced) :]

    def _opened_at(self, offset: int) -> TiffImageFile:
        self.seek(0)
        start = self.read(8)
        width = 8 if start[2] == _BIG_TIFF else 4
        place = offset.to_bytes(width, "little" if start.startswith(b"II") else "big")
        self._header = start[:width] + place
        self.seek(0)
        return TiffImageFile(self)


def _alone(image: TiffImageFile) -> bytes:
    """The current page as a TIFF, which keeps its mode and depth."""
    if image.width * image.height > MOST_PIXELS:
        raise UnreadableError(f"it has more than {MOST_PIXELS:,} pixels, which is the limit")
    try:
        if image.mode.startswith("RGB") and 16 in image.tag_v2[BITSPERSAMPLE]:
            return _as_stored(image)
        image.copy().save(file := BytesIO(), "TIFF", compression="raw")
    except Exception as error:
        raise UnreadableError(f"it is damaged or incomplete: {error}") from None
    return file.getvalue()


def _as_stored(image: TiffImageFile) -> bytes:
    """The current page's own bytes under a new header, since Pillow cannot write 16-bit colour."""
    own, tags = image.tag_v2, ImageFileDirectory_v2(prefix=image.tag_v2.prefix)
    offsets, lengths = _STRIPS if _STRIPS[0] in own else _TILES
    # No compression doubles its input, so this stops a page that names the same bytes many times.
    if sum(own[lengths]) > 16 * (image.width + 1024) * (image.height + 1024):
        raise ValueError("it claims more bytes than its pixels can take")
    assert image.fp is not None
    pieces = []
    for offset, length in zip(own[offsets], own[lengths], strict=True):
        image.fp.seek(offset)
        pieces.append(image.fp.read(length))
    tags.update({tag: own[tag] for tag in (*_FORM_TAGS, lengths) if tag in own})
    tags[offsets] = starts = tuple(accumulate(map(len, pieces[:-1]), initial=0))
    tags.save(file := BytesIO())
    if offsets == _TILES[0]:  # Pillow moves only the offsets of strips past the header.
        tags[offsets] = tuple(start + file.tell() for start in starts)
        tags.save(file := BytesIO())
    return b"".join([file.getvalue(), *pieces])
