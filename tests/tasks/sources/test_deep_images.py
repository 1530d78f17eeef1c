"""Images of more than 8 bits, unusual TIFFs and PNGs, and Pillow's limits."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.blocks.samples import content_hashes
from anlle.lle_ops.errors import InputError
from anlle.store.store import Store
from anlle.tasks.sources.base import UnreadableError
from anlle.tasks.sources.images.decoding import Picture
from anlle.tasks.sources.images.pages import Pages
from anlle.tasks.sources.scanner import Scanner
from support.images import encoded, noise, numbered, png_claiming, write_folder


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


def colour_stack(pages, order, deflate, tiled):
    """Pages of 32 x 16 pixels, each in two strips or tiles."""
    content = bytearray((b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 0))
    for page in pages:
        link, halves = len(content) - 4, np.split(page.astype(f"{order}u2"), 2)
        one, two = (zlib.compress(h.tobytes()) if deflate else h.tobytes() for h in halves)
        start, lists = len(content), len(content) + len(one + two)
        content += (
            one + two + struct.pack(f"{order}4I", start, start + len(one), len(one), len(two))
        )
        tags = {256: 16, 257: 32, 258: 16, 259: 8 if deflate else 1, 262: 2, 277: 3}
        tags |= {322: 16, 323: 16} if tiled else {278: 16}
        entries = [(tag, 4, 1, value) for tag, value in tags.items()]
        entries += [(324 if tiled else 273, 4, 2, lists), (325 if tiled else 279, 4, 2, lists + 8)]
        struct.pack_into(f"{order}I", content, link, len(content))
        content += struct.pack(f"{order}H", len(entries))
        content += b"".join(struct.pack(f"{order}HHII", *e) for e in sorted(entries)) + bytes(4)
    return content


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflate", [False, True])
@pytest.mark.parametrize("tiled", [False, True])
def test_the_pages_of_a_stack_keep_16_bits_of_colour(tmp_path, order, deflate, tiled):
    pages = [counts(seed, (32, 16, 3)) for seed in range(3)]
    (path := tmp_path / "a.tif").write_bytes(colour_stack(pages, order, deflate, tiled))
    read = [
        Picture(each.read(), (1000, 1255)).pixels()
        for each in Pages(path, "").walk(lambda *_: None)
    ]
    assert np.array_equal(read, np.array(pages) - 1000)


def test_without_a_range_deep_colour_keeps_its_high_bytes():
    picture = Picture(colour_png(counts(0, (8, 8, 3))))
    assert np.array_equal(picture.pixels(), counts(0, (8, 8, 3)) >> 8)
    assert picture.span == (1000, 1255, 65535)


def scanned(source, tmp_path, **settings):
    overrides = {key.replace("__", "."): value for key, value in settings.items()}
    config = load_config(str(source), {"features.model": "pixels"} | overrides)
    with (store := Store(tmp_path / "store")).writing():
        return Scanner(config, store, Budget()).read(lambda *_: None)[0]


@pytest.mark.parametrize("shape", [(8, 8), (130, 130)])
def test_dim_files_stop_the_run_and_name_their_range(tmp_path, shape):
    files = {f"{seed}.png": encoded(counts(seed, shape)) for seed in range(12)}
    folder = write_folder(tmp_path / "dim", files)
    with pytest.raises(InputError, match=r"source.range to \[1000, 1255\]"):
        scanned(folder, tmp_path)
    assert not scanned(folder, tmp_path, source__range=[1000, 1255]).attrs["warnings"]


def test_a_range_that_was_chosen_gets_a_warning_that_survives_growth(tmp_path):
    files = {f"{seed}.png": encoded(counts(seed)) for seed in range(12)}
    folder, whole = write_folder(tmp_path / "dim", files), {"source__range": [0, 4095]}
    assert "to [1000, 1255]" in scanned(folder, tmp_path, **whole).attrs["warnings"][0]
    bright = noise(0).astype("u2") * 257
    write_folder(folder, {"more.png": encoded(counts(0, black=1200)), "lit.png": encoded(bright)})
    assert "to [1000, 1455]" in scanned(folder, tmp_path, **whole).attrs["warnings"][0]


def test_one_dim_file_among_ordinary_ones_does_not_stop_the_run(tmp_path):
    folder = write_folder(tmp_path / "mixed", numbered(12) | {"deep.png": encoded(counts(0))})
    assert "to [1000, 1255]" in scanned(folder, tmp_path).attrs["warnings"][0]


def test_images_that_become_identical_name_the_range_that_tells_them_apart(tmp_path):
    files = {f"{seed}.tif": tiff(counts(seed, black=129)) for seed in range(9)}
    for settings in ({}, {"source__range": [500, 600]}):
        with pytest.raises(InputError, match=r"source.range to \[129, 384\]"):
            scanned(write_folder(tmp_path / "dim", files), tmp_path, **settings)


@pytest.mark.parametrize("white", [255, 4095])
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_a_model_is_not_shown_a_dim_array_until_it_has_a_range(tmp_path, shape, white):
    levels, model = noise(0, (12, *shape)), {"features__model": "builtin"}
    np.save(path := tmp_path / "deep.npy", np.rint(levels * (white / 255)).astype(np.uint16))
    with pytest.raises(InputError, match=rf"source.range to \[0, {white}\]"):
        scanned(path, tmp_path, **model)
    scan = scanned(path, tmp_path, source__range=[0, white], **model)
    assert np.array_equal(scan.hashes, content_hashes(levels))
    assert not scan.attrs["warnings"]
    assert np.array_equal(scanned(path, tmp_path).hashes, content_hashes(np.load(path)))


def test_new_images_are_scaled_as_the_runs_array_was(workspace):
    images = noise(0, (60, 8, 8)).astype(np.uint16) * 16
    run = workspace.open(workspace.run(images, source__range=[0, 4080], embedding__dims=2))
    write_folder(workspace.folder, {"new.png": encoded(images[0])})
    for new in (images[0], images[0].ravel(), workspace.folder / "new.png"):
        found = run.embed(new)
        assert (found.nearest[0, 0], found.distances[0, 0]) == ("0", 0)


def test_a_dark_new_image_is_placed_in_a_run_of_bright_ones(workspace):
    files = {f"{seed}.png": encoded(noise(seed).astype("u2") * 257) for seed in range(60)}
    folder = write_folder(workspace.folder / "bright", files)
    run = workspace.open(workspace.run(folder, embedding__dims=2))
    write_folder(workspace.folder, {"dark.png": encoded(counts(0))})
    assert run.embed(workspace.folder / "dark.png").ids.tolist() == ["dark.png"]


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
