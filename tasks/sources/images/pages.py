"""The pages of one TIFF file, each as an image file of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import count, islice
from pathlib import Path

from PIL.TiffImagePlugin import TiffImageFile

from anlle.tasks.sources.base import ReadAs
from anlle.tasks.sources.images.archives import Member
from anlle.tasks.sources.images.decoding import MOST_PIXELS
from anlle.tasks.sources.images.files import File, Refused, Report, UnreadableError
from anlle.tasks.sources.images.labelling import Labelling

_SUBFILE_TYPE, _IS_THUMBNAIL = 254, 0x1


@dataclass(frozen=True)
class Pages:
    """Pages go by their numbers, from 0, and are decoded only when read."""

    path: Path
    version: str

    def fingerprint(self) -> object:
        return self.version

    def are_several(self) -> bool:
        return len(list(islice(self.walk(lambda *_: None), 2))) > 1

    def labelling(self, ids: list[str]) -> Labelling:
        return Labelling([""] * len(ids), [""] * len(ids), ReadAs("page numbers"))

    def walk(self, report: Report) -> Iterator[File]:
        size, page = self.path.stat().st_size, 0
        try:
            with self.path.open("rb") as file:
                image = TiffImageFile(file)
                for page in count():
                    image.seek(page)
                    report(min(file.tell(), size), size)
                    if not image.tag_v2.get(_SUBFILE_TYPE, 0) & _IS_THUMBNAIL:
                        yield Member(str(page), f"{page}:{self.version}", partial(_alone, image))
        except EOFError:
            return
        except Exception:  # Pillow answers damage with errors of every kind.
            yield Refused(str(page), "the file is damaged or cut short from this page on")


def _alone(image: TiffImageFile) -> bytes:
    """The current page as an uncompressed TIFF, which keeps its mode and depth."""
    if image.width * image.height > MOST_PIXELS:
        raise UnreadableError(f"it has more than {MOST_PIXELS:,} pixels, which is the limit")
    try:
        image.copy().save(file := BytesIO(), "TIFF", compression="raw")
    except Exception as error:
        raise UnreadableError(f"it is damaged or incomplete: {error}") from None
    return file.getvalue()
