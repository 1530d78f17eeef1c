"""Images of more than 8 bits, unusual TIFFs and PNGs, and Pillow's limits."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.base import UnreadableError
from anlle.tasks.sources.images.decoding import Picture
from support.images import Reader, encoded, noise, png_claiming, write_folder


def counts(seed, shape=(8, 8), black=1000):
    values = noise(seed, shape).astype("<u2") + black
    values.flat[:2] = black, black + 255
    return values


def tiff(values, photometric=1, deflate=False):
    """What Pillow cannot write."""
    height, width, channels = np.atleast_3d(values).shape
    data = zlib.compress(values.tobytes()) if deflate else values.tobytes()
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 8 if deflate else 1}
    tags |= {262: photometric, 273: 8, 277: channels, 279: len(data)}
    tags[339] = 3 if values.dtype.kind == "f" else 1
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + directory


def colour_png(values):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [b"IHDR" + header, b"IDAT" + rows, b"IEND"]))


@pytest.mark.parametrize(
    ("shape", "write"),
    [
        ((8, 8), encoded),
        ((8, 8), lambda values: tiff(values.astype("<f4"))),
        ((8, 8, 3), colour_png),
        ((8, 8, 3), lambda values: tiff(values, 2)),
        ((8, 8, 3), lambda values: tiff(values, 2, deflate=True)),
    ],
)
def test_a_range_scales_and_clips(shape, write):
    values = counts(0, shape)
    expected = (values.astype(int) - 1100).clip(0, 51) * 5
    assert np.array_equal(Picture(write(values), (1100, 1151)).pixels(), expected)


def test_without_a_range_deep_colour_keeps_its_high_bytes():
    picture = Picture(colour_png(counts(0, (8, 8, 3))))
    assert np.array_equal(picture.pixels(), counts(0, (8, 8, 3)) >> 8)
    assert picture.span == (1000, 1255, 65535)


@pytest.mark.parametrize("shape", [(8, 8), (130, 130)])
def test_the_warning_about_dim_images_survives_a_rescan_and_growth(tmp_path, shape):
    write_folder(tmp_path, {f"{seed}.png": encoded(counts(seed, shape)) for seed in range(12)})
    reader = Reader()
    for decoded in (12, 0):
        reader.read(tmp_path)
        assert reader.decoded == decoded
        assert "source.range to [1000, 1255]" in reader.scan.warnings[0]
    bright = noise(0, shape).astype("u2") * 257
    more = {"more.png": encoded(counts(0, shape, 2000)), "bright.png": encoded(bright)}
    reader.read(write_folder(tmp_path, more))
    assert "source.range to [1000, 2255]" in reader.scan.warnings[0]


def test_images_that_become_identical_name_the_range_that_tells_them_apart(tmp_path):
    write_folder(tmp_path, {f"{seed}.tif": tiff(counts(seed, black=129)) for seed in range(9)})
    for settings in ({}, {"source__range": [500, 600]}):
        with pytest.raises(InputError, match=r"source.range to \[129, 384\]"):
            Reader().read(tmp_path, **settings)
    reader = Reader()
    samples = reader.read(tmp_path, source__range=[129, 384])
    assert np.array_equal(samples["3.tif"], counts(3, black=0))
    assert not reader.scan.warnings


@pytest.mark.parametrize(("dtype", "full"), [("<u2", 65535), ("<f4", 1)])
def test_white_is_zero_is_not_a_negative(dtype, full):
    values = ((255 - noise(0)) * (full / 255)).astype(dtype)
    assert np.array_equal(Picture(tiff(values, photometric=0)).pixels(), noise(0))


@pytest.mark.parametrize("bits", [16, 64])
def test_unsupported_floats_are_not_called_damaged(bits):
    with pytest.raises(UnreadableError, match=f"not supported .{bits}-bit floats"):
        Picture(tiff(noise(0).astype(f"<f{bits // 8}")))


def test_large_metadata_is_read_up_to_the_limit():
    xmp = PngImagePlugin.PngInfo()
    xmp.add_itxt("XML:com.adobe.xmp", " " * 1_200_000, zip=True)
    content = encoded(noise(0), pnginfo=xmp, icc_profile=bytes(1_200_000))
    assert np.array_equal(Picture(content).pixels(), noise(0))
    with pytest.raises(UnreadableError, match="larger than the limit"):
        Picture(encoded(noise(0), icc_profile=bytes(33 * 2**20)))


def test_pillows_limits_are_left_as_they_were():
    assert not Picture(png_claiming(15_000, 16_000)).is_small
    assert (Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK) == (89_478_485, 2**20)
