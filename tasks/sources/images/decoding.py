"""From the bytes of an image file to upright 8-bit pixels. All use of Pillow on users' images."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.sources.images.file_cache import NEEDS_HEIC, SMALL_PIXELS, Form, reads_heic
from anlle.tasks.sources.images.files import UnreadableError

MOST_PIXELS = 250_000_000
# Pillow's own limit would refuse the photographs of a 200-megapixel phone.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)

# Not all that Pillow knows: it would hand PostScript named .jpg to Ghostscript.
_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000")
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_TOO_MANY_PIXELS = f"it has more than {MOST_PIXELS:,} pixels, which is the limit"
_BITS_PER_SAMPLE = 258


class Picture:
    """An image file whose header has been read. Raises `UnreadableError` and nothing else."""

    def __init__(self, content: bytes) -> None:
        if not content:
            raise UnreadableError("the file is empty")
        formats = _formats()
        try:
            self._image = Image.open(BytesIO(content), formats=formats)
        except Exception as error:
            if content.startswith(_HEIC_BRANDS, 4) and "HEIF" not in formats:
                raise UnreadableError(NEEDS_HEIC) from None
            raise _explained(error) from None
        self._n_bytes = len(content)
        self._n_pixels = self._image.width * self._image.height
        if self._n_pixels > MOST_PIXELS:
            raise UnreadableError(_TOO_MANY_PIXELS)
        self.is_small = self._n_pixels <= SMALL_PIXELS
        self.is_grey = Image.getmodebase(self._image.mode) == "L"

    def draft(self, form: Form) -> int:
        """Let the decoder skip detail that `form` has no room for. Returns the memory it needs."""
        if not self.is_small:
            # A square, because the image may yet be turned; twice the size, against aliasing.
            side = 2 * max(form.height, form.width)
            with _explaining():
                self._image.draft(None, (side, side))
        coefficients = 6 * self._n_pixels if self._image.info.get("progressive") else 0
        return self._n_bytes + coefficients + 16 * self._image.width * self._image.height

    def pixels(self, form: Form | None = None) -> Array:
        """(h, w) or (h, w, 3) uint8: in this form, or else in the image's own."""
        with _explaining(), self._image as image:
            image.load()
            with suppress(Exception):  # Garbled EXIF data is no reason to lose the picture.
                ImageOps.exif_transpose(image, in_place=True)
            plain = _on_white(_eight_bit(image), "L" if self.is_grey else "RGB")
            return np.asarray(plain if form is None else _resized(plain, form))


def reshaped(pixels: Array, form: Form) -> Array:
    """What `Picture.pixels(form)` gives, from what `Picture.pixels()` gave."""
    if pixels.shape == form.shape:
        return pixels
    return np.asarray(_resized(Image.fromarray(pixels), form))


@cache
def _formats() -> tuple[str, ...]:
    if not reads_heic():
        return _FORMATS
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return (*_FORMATS, "HEIF")


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except UnreadableError:
        raise
    except Exception as error:  # Decoders answer damage with errors of every kind.
        raise _explained(error) from None


def _explained(error: Exception) -> UnreadableError:
    if isinstance(error, UnidentifiedImageError):
        return UnreadableError("it is not an image of a known format, or its header is damaged")
    if isinstance(error, Image.DecompressionBombError):
        return UnreadableError(_TOO_MANY_PIXELS)
    if isinstance(error, MemoryError):
        return UnreadableError("there was not enough memory to decode it", may_pass=True)
    return UnreadableError(f"it is damaged or incomplete: {str(error).strip()}")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scale deep grey by its depth, where Pillow would clip it. Deep colour it scales itself."""
    if not image.mode.startswith(("I", "F")):
        return image
    has_12_bits = getattr(image, "tag_v2", {}).get(_BITS_PER_SAMPLE) == (12,)
    white = 1 if image.mode == "F" else 4095 if has_12_bits else 65535
    values = np.asarray(image)
    levels = np.multiply(values, 255 / white, dtype=np.float32)
    np.rint(levels, out=levels)
    if not 0 <= levels.min() <= levels.max() <= 255:
        raise UnreadableError(f"it has values outside 0 to {white}; save it with 8 or 16 bits")
    if "transparency" in image.info:
        levels[values == image.info["transparency"]] = 255
    return Image.fromarray(levels.astype(np.uint8))


def _on_white(image: Image.Image, mode: str) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    canvas = Image.new(mode, image.size, "white")
    canvas.paste(layer, mask=layer)
    return canvas


def _resized(image: Image.Image, form: Form) -> Image.Image:
    size = (form.width, form.height)
    resized = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    return resized.convert("L" if form.is_grey else "RGB")
