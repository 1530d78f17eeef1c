"""From the bytes of an image file to upright 8-bit pixels. All use of Pillow on users' images."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from io import BytesIO
from itertools import count

import numpy as np
from PIL import (
    ExifTags,
    Image,
    ImageCms,
    ImageFile,
    ImageOps,
    PngImagePlugin,
    TiffImagePlugin,
    UnidentifiedImageError,
)

from anlle.lle_ops.blocks.process_setting import ProcessSetting
from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.sources.base import UnreadableError
from anlle.tasks.sources.images.depth import NO_SPAN, Range, Span, to_levels
from anlle.tasks.sources.images.file_cache import NEEDS_HEIC, SMALL_PIXELS, Form, reads_heic

MOST_PIXELS = 250_000_000
_MOST_PNG_BLOCK_BYTES = 32 * 2**20

# Not all that Pillow knows: it would hand PostScript named .jpg to Ghostscript.
_FORMATS = ("PNG", "JPEG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "JPEG2000")
_HEIC_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")
_TOO_MANY_PIXELS = f"it has more than {MOST_PIXELS:,} pixels, which is the limit"
_DEEP_COLOUR = re.compile(r"RGB[AX]?;16[BLN]")
_WHITE_IS_ZERO = 0
_BIG_TIFF = 43
_SUBFILE_TYPE, _IS_THUMBNAIL = 254, 0x1
# The further images in a camera's JPEG or HEIC file are previews and depth maps, not pages.
_PAGED_FORMATS = ("TIFF", "GIF", "PNG", "WEBP", "AVIF")
_NEARLY_WHITE = 240
_ON_ITS_SIDE = (5, 6, 7, 8)
_SAMPLE_FORMATS = {1: "unsigned integers", 2: "signed integers", 3: "floats"}


class Picture:
    """An image file whose header has been read. Raises `UnreadableError` and nothing else.

    `range_` is the values of black and white if it is deep, and `pixels` then sets its `span`.
    A file of several pages or frames is shown by one of them.
    """

    def __init__(self, content: bytes, range_: Range | None = None) -> None:
        if not content:
            raise UnreadableError("the file is empty")
        with _decoding():
            self._image = _open(content)
        self._content, self._range, self.span = content, range_, NO_SPAN
        self._is_deep_colour = any(map(_is_deep_colour, self._image.tile))
        self._n_pixels = self._image.width * self._image.height
        if self._n_pixels > MOST_PIXELS:
            raise UnreadableError(_TOO_MANY_PIXELS)
        self.is_grey = Image.getmodebase(self._image.mode) == "L"
        self._pages = _pages(content) if _is_paged(self._image) else [0]
        self.n_pages = len(self._pages)
        # A small image is resized after `pixels`, which would wipe out the mark of `_marked`.
        self.is_small = self._n_pixels <= SMALL_PIXELS and self.n_pages == 1

    def draft(self, form: Form) -> int:
        """Let the decoder skip detail that `form` has no room for. Returns the memory it needs."""
        if not self.is_small:
            # A square, because the image may yet be turned; twice the size, against aliasing.
            side = 2 * max(form.height, form.width)
            with _decoding():
                self._image.draft(None, (side, side))
        coefficients = 6 * self._n_pixels if self._image.info.get("progressive") else 0
        pixel_bytes = 48 if self._is_deep_colour else 16
        return (
            len(self._content) + coefficients + pixel_bytes * self._image.width * self._image.height
        )

    def pixels(self, form: Form | None = None) -> Array:
        """(h, w) or (h, w, 3) uint8: in this form, or else in the image's own."""
        with _decoding(), self._image as image:
            if self.n_pages > 1:
                image.seek(_page_to_show(self._content, self._pages))
                self._is_deep_colour = any(map(_is_deep_colour, image.tile))
            plain = _in_srgb(
                self._eight_bit(_upright(image)),
                "L" if self.is_grey else "RGB",
                image.info.get("icc_profile"),
            )
            pixels = np.asarray(plain if form is None else _resized(plain, form))
        return pixels if self.n_pages == 1 else _marked(pixels, self._content)

    def own_form(self) -> Form:
        """Its own size and colour, upright. Ask before `draft` or `pixels`."""
        width, height = self._image.size
        with suppress(Exception):  # As in `_upright`.
            # Pillow gives a TIFF's size upright already.
            if self._image.format != "TIFF" and self._orientation() in _ON_ITS_SIDE:
                width, height = height, width
        return Form(height, width, channels=1 if self.is_grey else 3)

    def form_within(self, side: int) -> Form:
        """Its own proportions and colour, upright, with no side longer than this."""
        own = self.own_form()
        scale = min(side / max(own.width, own.height), 1)
        height, width = (max(round(each * scale), 1) for each in (own.height, own.width))
        return Form(height, width, own.channels)

    def _orientation(self) -> object:
        # A PNG's own `getexif` decodes all pixels, to look for an EXIF block behind them.
        is_plain_png = self._image.format == "PNG" and b"eXIf" not in self._content
        exif = Image.Image.getexif(self._image) if is_plain_png else self._image.getexif()
        return exif.get(ExifTags.Base.Orientation)

    def _eight_bit(self, image: Image.Image) -> Image.Image:
        if self._is_deep_colour:
            return self._eight_bit_colour(image)
        return self._eight_bit_grey(image) if image.mode.startswith(("I", "F")) else image

    def _eight_bit_grey(self, image: Image.Image) -> Image.Image:
        """Deep grey scaled to 8 bits. Pillow would clip it, and ignore that zero may be white."""
        tags = getattr(image, "tag_v2", {})
        has_12_bits = tags.get(TiffImagePlugin.BITSPERSAMPLE) == (12,)
        full = 1 if image.mode == "F" else 4095 if has_12_bits else 65535
        values = np.asarray(image)
        self.span = Span(float(values.min()), float(values.max()), full)
        levels = to_levels(values, self.span, self._range)
        if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO:
            levels = 255 - levels
        if "transparency" in image.info:
            opacity = np.uint8(255) * (values != image.info["transparency"])
            levels = np.dstack([levels, opacity])
        return Image.fromarray(levels)

    def _eight_bit_colour(self, image: Image.Image) -> Image.Image:
        """Deep colour at 8 bits: the high bytes, which Pillow keeps, unless there is a range."""
        high = np.asarray(image)
        low = _low_bytes(self._content, image.tell())
        values = high[..., :3].astype(np.uint16) << 8 | low[..., :3]
        self.span = Span(float(values.min()), float(values.max()), 65535)
        if self._range is None:
            return image
        levels = to_levels(values, self.span, self._range)
        return Image.fromarray(np.dstack([levels, high[..., 3:]]))


def reshaped(pixels: Array, form: Form) -> Array:
    """What `Picture.pixels(form)` gives, from what `Picture.pixels()` gave."""
    if pixels.shape == form.shape:
        return pixels
    return np.asarray(_resized(Image.fromarray(pixels), form))


def _open(content: bytes) -> ImageFile.ImageFile:
    try:
        return Image.open(BytesIO(content), formats=_FORMATS)
    except Exception:
        if content.startswith(_HEIC_BRANDS, 4):
            return _open_heic(content)
        if content.startswith(tuple(TiffImagePlugin.PREFIXES)):
            _require_known_pixels(content)
        raise


def _open_heic(content: bytes) -> ImageFile.ImageFile:
    """Open HEIC without registering the plug-in, which would change the host program's Pillow."""
    if not reads_heic():
        raise UnreadableError(NEEDS_HEIC)
    from pillow_heif import HeifImageFile

    return HeifImageFile(BytesIO(content))


def _require_known_pixels(tiff: bytes) -> None:
    """Explain a sound TIFF whose pixels Pillow has no mode for, which it reports as damage."""
    try:
        TiffImagePlugin.TiffImageFile(BytesIO(tiff))
    except SyntaxError as error:
        if "unknown pixel mode" not in str(error):
            return
        file = BytesIO(tiff)
        tags = TiffImagePlugin.ImageFileDirectory_v2(file.read(16 if tiff[2] == _BIG_TIFF else 8))
        file.seek(tags.next)
        tags.load(file)
        bits, format_, channels = (
            np.ravel(tags.get(tag, 1))[0]
            for tag in (
                TiffImagePlugin.BITSPERSAMPLE,
                TiffImagePlugin.SAMPLEFORMAT,
                TiffImagePlugin.SAMPLESPERPIXEL,
            )
        )
        raise UnreadableError(
            f"it is a kind of TIFF that is not supported ({bits}-bit "
            f"{_SAMPLE_FORMATS.get(format_, 'values')}, {channels} to a pixel); "
            "save it as grey or RGB of 8 or 16 bits, or as grey of 32-bit floats"
        ) from None


def is_thumbnail(page: Image.Image) -> bool:
    """Whether a TIFF says that this page is a smaller version of another."""
    return bool(getattr(page, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & _IS_THUMBNAIL)


def _is_paged(image: Image.Image) -> bool:
    with suppress(Exception):  # Damage behind the first frame is no reason to lose that frame.
        return image.format in _PAGED_FORMATS and getattr(image, "is_animated", False)
    return False


def _pages(content: bytes) -> list[int]:
    """The numbers of a file's pages or frames, without thumbnails, and up to any damage."""
    pages = [0]
    with suppress(Exception), _decoding(), _open(content) as image:
        if image.format != "TIFF":
            return list(range(getattr(image, "n_frames", 1)))
        for page in count(1):  # Pillow raises `EOFError` behind the last page.
            image.seek(page)
            if not is_thumbnail(image):
                pages.append(page)
    return pages


def _page_to_show(content: bytes, pages: list[int]) -> int:
    """The middle page, or the next that is not blank, or else the first.

    The first page is often blank, or a title that many files share. Only pages of its size count,
    since that size was checked against the limits.
    """
    # A file that is damaged further on may still have its first page.
    with suppress(Exception), _open(content) as image:
        size, middle = image.size, len(pages) // 2
        for page in pages[middle:] + pages[:middle]:
            image.seek(page)
            if image.size == size and ((values := np.asarray(image)) != values[0, 0]).any():
                return page
    return 0


def _marked(pixels: Array, content: bytes) -> Array:
    """The pixels with a checksum of the whole file in the lowest bit of the first 64 values.

    Samples are identical if their pixels are. Without this mark, which no eye can see, two files
    that differ only in pages that are not shown would be called identical.
    """
    marked = pixels.flatten()
    bits = np.unpackbits(np.frombuffer(sha256(content).digest(), np.uint8))[: min(64, marked.size)]
    marked[: len(bits)] = marked[: len(bits)] & 0xFE | bits
    return marked.reshape(pixels.shape)


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    with suppress(Exception):  # Garbled EXIF data is no reason to lose the picture.
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _is_deep_colour(tile: ImageFile._Tile) -> bool:
    raw_mode = tile.args[0] if isinstance(tile.args, tuple) and tile.args else tile.args
    return bool(_DEEP_COLOUR.fullmatch(str(raw_mode)))


def _low_bytes(content: bytes, page: int) -> Array:
    """The low byte of each 16-bit colour value, which Pillow keeps if told the opposite order."""

    def opposite(raw_mode: str) -> str:
        order = raw_mode[-1].replace("N", sys.byteorder[0].upper())
        return raw_mode[:-1] + ("L" if order == "B" else "B")

    with _open(content) as image:
        image.seek(page)
        for index, tile in enumerate(image.tile):
            match tile.args:
                case str(raw_mode):
                    image.tile[index] = tile._replace(args=opposite(raw_mode))
                case (str(raw_mode), *rest):
                    image.tile[index] = tile._replace(args=(opposite(raw_mode), *rest))
        return np.asarray(_upright(image))


@contextmanager
def _raised_limits() -> Iterator[None]:
    """Raise Pillow's limits, which refuse 200 megapixels, and a PNG with 1 MB of metadata."""
    pixels, block = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
    Image.MAX_IMAGE_PIXELS = pixels and max(pixels, MOST_PIXELS)
    PngImagePlugin.MAX_TEXT_CHUNK = max(block, _MOST_PNG_BLOCK_BYTES)
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = pixels, block


_OUR_LIMITS = ProcessSetting(_raised_limits)


@contextmanager
def _decoding() -> Iterator[None]:
    """Use Pillow within our limits, and explain its errors."""
    try:
        with _OUR_LIMITS:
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
    if isinstance(error, ValueError) and "MAX_TEXT" in str(error):
        return UnreadableError("its colour profile or text is larger than the limit")
    if isinstance(error, MemoryError):
        return UnreadableError("there was not enough memory to decode it", may_pass=True)
    return UnreadableError(f"it is damaged or incomplete: {str(error).strip()}")


def _in_srgb(image: Image.Image, mode: str, profile: bytes | None) -> Image.Image:
    """The opaque image in this mode, with its colours converted from its ICC profile."""
    plain = _opaque(image, mode)
    if not profile or mode == "L":
        return plain
    # A broken profile, or one for another kind of pixels, is no reason to lose the picture.
    with suppress(OSError, TypeError, ImageCms.PyCMSError):
        own = ImageCms.ImageCmsProfile(BytesIO(profile))
        # Most photographs carry one of many sRGB profiles, which would only add rounding errors.
        if "sRGB" not in ImageCms.getProfileDescription(own):
            given, srgb = image if image.mode == "CMYK" else plain, ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(given, own, srgb, outputMode="RGB") or plain
    return plain


def _opaque(image: Image.Image, mode: str) -> Image.Image:
    """The image on white, or on grey if most of what it shows is white and would vanish."""
    if not image.has_transparency_data:
        return image if image.mode == mode else image.convert(mode)
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    shown = layer.convert("L").histogram(mask=layer.getchannel("A"))
    is_white = 2 * sum(shown[_NEARLY_WHITE:]) > sum(shown)
    canvas = Image.new(mode, image.size, "grey" if is_white else "white")
    canvas.paste(layer, mask=layer)
    return canvas


def _resized(image: Image.Image, form: Form) -> Image.Image:
    size = (form.width, form.height)
    resized = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3)
    return resized.convert("L" if form.is_grey else "RGB")
