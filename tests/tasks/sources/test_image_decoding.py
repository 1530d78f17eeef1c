"""What becomes of one image file, and which size and colour a collection gets."""

import sys

import numpy as np
import pytest
from PIL import Image, JpegImagePlugin

from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.images import decoding
from support.images import Reader, encoded, noise, numbered, png_claiming, scene, write_folder


@pytest.fixture
def decode(tmp_path):
    def decode(content, name="image.png", **settings):
        return Reader().read(write_folder(tmp_path, {name: content}) / name, **settings)[name]

    return decode


@pytest.fixture
def heic():
    """A picture, and the same as a phone saves it."""
    pytest.importorskip("pillow_heif").register_heif_opener()
    return scene(0, (64, 96)), encoded(scene(0, (64, 96)), "HEIF", quality=95)


def difference(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("size", [(40, 60), (600, 800)])
def test_orientation_6_is_turned_upright(decode, kind, size):
    upright, exif = scene(0, size), Image.Exif()
    exif[0x0112] = 6
    on_its_side = encoded(np.rot90(upright).copy(), kind, exif=exif)
    assert difference(decode(on_its_side), decode(encoded(upright, "BMP"))) < 4


def test_garbled_exif_data_does_not_lose_the_picture(decode):
    assert np.array_equal(decode(encoded(noise(0), exif=b"Exif\0\0garbled")), noise(0))


@pytest.mark.parametrize(
    ("kind", "dtype", "white"),
    [
        ("PNG", "<u2", 65535),
        ("TIFF", "<u2", 65535),
        ("TIFF", ">u2", 65535),
        ("PPM", "<i4", 65535),
        ("TIFF", "<f4", 1),
    ],
)
def test_deep_images_are_scaled_by_their_depth_and_not_by_their_range(decode, kind, dtype, white):
    dim = noise(0) // 2
    assert np.array_equal(decode(encoded((dim * (white / 255)).astype(dtype), kind)), dim)


def test_floats_without_a_known_range_are_not_clipped(decode):
    with pytest.raises(InputError, match="values outside 0 to 1"):
        decode(encoded(noise(0).astype(np.float32), "TIFF"))


def test_the_same_picture_gives_the_same_vector_in_every_mode(decode):
    ink = noise(0) > 127
    picture = np.where(ink, 0, 255).astype(np.uint8)
    grey, alpha = Image.fromarray(picture), Image.fromarray(255 - picture)
    hidden = Image.fromarray(np.where(ink, 0, 90).astype(np.uint8))
    palette = Image.frombytes("P", (8, 8), ink.astype(np.uint8).tobytes())
    palette.putpalette([200, 0, 0, 0, 0, 0])
    versions = {
        "1-bit": encoded(grey.convert("1")),
        "RGB": encoded(grey.convert("RGB")),
        "CMYK": encoded(grey.convert("CMYK"), "TIFF"),
        "RGBA": encoded(Image.merge("RGBA", [hidden] * 3 + [alpha])),
        "LA": encoded(Image.merge("LA", [hidden, alpha])),
        "grey with a key": encoded(hidden, transparency=90),
        "16-bit with a key": encoded(np.asarray(hidden).astype("u2") * 257, transparency=90 * 257),
        "palette": encoded(palette, transparency=0),
        "GIF": encoded(palette, "GIF", transparency=0),
    }
    for name, content in versions.items():
        assert np.array_equal(decode(content, source__color="grey"), picture), name
        assert np.array_equal(decode(content, source__color="rgb"), np.dstack([picture] * 3)), name


def test_half_transparent_pixels_are_mixed_with_white(decode):
    assert decode(encoded(Image.new("RGBA", (4, 4), (255, 0, 0, 102))))[0, 0].tolist() == [
        255,
        153,
        153,
    ]


def test_a_cmyk_jpeg_is_not_a_negative(decode):
    picture = scene(0, (40, 60))
    assert (
        difference(decode(encoded(Image.fromarray(picture).convert("CMYK"), "JPEG")), picture) < 4
    )


def test_a_large_jpeg_is_never_decoded_in_full(decode, monkeypatch):
    picture, sizes = scene(0, (1200, 1600)), []
    load = JpegImagePlugin.JpegImageFile.load
    monkeypatch.setattr(
        JpegImagePlugin.JpegImageFile, "load", lambda self: sizes.append(self.size) or load(self)
    )
    assert difference(decode(encoded(picture, "JPEG")), decode(encoded(picture, "BMP"))) < 2
    assert set(sizes) == {(200, 150)}


def test_heic_is_read_with_the_extra(decode, heic):
    picture, content = heic
    assert difference(decode(content, "IMG_1.HEIC"), picture) < 4


def test_without_the_extra_one_message_names_it_and_installing_it_is_enough(
    tmp_path, heic, monkeypatch
):
    phone = write_folder(tmp_path / "phone", {"a.heic": heic[1], "b.heic": heic[1]})
    mixed = write_folder(tmp_path / "mixed", numbered(9) | {"a.heic": heic[1], "b.jpg": heic[1]})
    reader = Reader()
    with monkeypatch.context() as without:
        without.setitem(sys.modules, "pillow_heif", None)
        with pytest.raises(InputError, match="'heic' extra"):
            Reader().read(phone)
        reader.read(mixed)
    assert list(reader.skipped) == ["a.heic", "b.jpg"]
    assert str([reader.scan.warnings, reader.skipped]).count("pillow-heif") == 1
    assert len(reader.read(mixed)) == 11


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [100_000, 16_000])
def test_a_header_past_the_pixel_limit_is_refused_undecoded(tmp_path, side):
    reader = Reader()
    reader.read(write_folder(tmp_path, numbered(9) | {"huge.png": png_claiming(side, side)}))
    assert "more than 250,000,000 pixels" in reader.skipped["huge.png"]
    assert reader.decoded == 9


def test_the_header_of_a_200_megapixel_photograph_is_within_the_limit():
    assert not decoding.Picture(png_claiming(12_240, 16_320)).is_small


def test_postscript_named_as_an_image_is_not_run(decode):
    with pytest.raises(InputError, match="not an image of a known format"):
        decode(encoded(noise(0), "EPS"), "figure.jpg")


@pytest.mark.parametrize(
    ("shapes", "settings", "expected"),
    [
        ([(112, 92)] * 3, {}, (112, 92)),
        ([(28, 28), (28, 28), (300, 200, 3)], {}, (28, 28)),
        ([(32, 32, 3), (32, 32, 3), (28, 28)], {}, (32, 32, 3)),
        ([(10, 10), (11, 11), (12, 12, 3)], {}, (64, 64)),
        ([(10, 10), (12, 12, 3)], {}, (64, 64, 3)),
        ([(150, 200, 3)] * 3, {}, (64, 64, 3)),
        ([(28, 28)] * 3, {"features__model": "some/model"}, (224, 224, 3)),
        ([(28, 28, 3)] * 3, {"source__size": [10, 20], "source__color": "grey"}, (10, 20)),
    ],
)
def test_the_majority_decides_size_and_colour(tmp_path, shapes, settings, expected):
    files = {f"{seed}.png": encoded(noise(seed, shape)) for seed, shape in enumerate(shapes)}
    samples = Reader().read(write_folder(tmp_path, files), **settings)
    assert {sample.shape for sample in samples.values()} == {expected}


def test_an_odd_newcomer_does_not_change_how_the_others_are_read(tmp_path):
    before = Reader().read(write_folder(tmp_path, numbered(4, "b")))
    after = Reader().read(write_folder(tmp_path, {"a.jpg": encoded(scene(0), "JPEG")}))
    assert after.pop("a.jpg").shape == (8, 8)
    np.testing.assert_equal(after, before)


def test_samples_do_not_depend_on_memory_or_workers(tmp_path):
    files = {f"{seed}.jpg": encoded(scene(seed, (30 * seed, 150)), "JPEG") for seed in range(1, 12)}
    write_folder(tmp_path, files | numbered(5))
    roomy, tight = Reader(Budget(workers=4)), Reader(Budget(memory=1, workers=1))
    np.testing.assert_equal(roomy.read(tmp_path), tight.read(tmp_path))
    assert (roomy.opened, tight.opened) == (16, 32)
