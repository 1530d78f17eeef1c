"""What becomes of one image file, and which size and colour a collection gets."""

import struct
import sys

import numpy as np
import pytest
from PIL import Image, ImageCms, JpegImagePlugin

from anlle.lle_ops.blocks.runner import Budget
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.images import decoding
from anlle.tasks.sources.images.file_cache import Form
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


def stack(pages, kind="TIFF", **options):
    first, *rest = map(Image.fromarray, pages)
    return encoded(first, kind, save_all=True, append_images=rest, lossless=True, **options)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "WEBP", "PNG"])
@pytest.mark.parametrize("size", [None, [5, 5]])
def test_files_of_several_pages_are_identical_only_if_their_bytes_are(tmp_path, kind, size):
    blank, title = np.zeros((8, 8), np.uint8), noise(9)
    layouts = [[blank, None, title], [title, None, blank], [None, title, blank]]
    stacks = [[noise(n) if p is None else p for p in pages] for pages in layouts for n in range(3)]
    files = {f"{n}.{kind}": stack(pages, kind) for n, pages in enumerate([*stacks, stacks[0]])}
    reader = Reader()
    for decoded in (9, 0):
        reader.read(write_folder(tmp_path, files), source__size=size)
        assert (reader.decoded, len(set(reader.scan.hashes))) == (decoded, 9)
        assert reader.scan.hashes[0] == reader.scan.hashes[9]
        assert "20 pages or frames left out of 10 files" in str(reader.scan.read_as.notes)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "WEBP", "PNG"])
def test_a_file_of_several_pages_is_shown_by_one_that_is_not_blank(kind):
    black, white = np.zeros((8, 8), np.uint8), np.full((8, 8), 255, np.uint8)
    for pages in ([black, noise(0)], [noise(1), noise(0), noise(2)], [noise(0), black, white]):
        shown = decoding.Picture(stack(pages, kind)).pixels(Form(8, 8, 1))
        assert difference(shown, noise(0)) <= 1


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("kind", ["TIFF", "GIF"])
def test_damage_behind_the_first_page_does_not_lose_the_file(kind):
    content = stack([noise(0, (40, 40)), noise(1, (40, 40))], kind)
    shown = decoding.Picture(content[: len(content) * 3 // 4]).pixels(Form(40, 40, 1))
    assert difference(shown, noise(0, (40, 40))) <= 1


def test_a_photograph_with_a_preview_is_no_stack():
    photograph = scene(0)
    with_preview = decoding.Picture(stack([photograph, scene(1)], "MPO")).pixels()
    assert np.array_equal(with_preview, decoding.Picture(encoded(photograph, "JPEG")).pixels())


@pytest.mark.parametrize(("ink", "ground"), [(255, 128), (245, 128), (128, 255), (0, 255)])
@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_an_icon_on_transparency_keeps_its_shape(decode, mode, ink, ground):
    shape = noise(0) > 127
    icon = Image.fromarray(np.dstack([np.full((8, 8), ink), 255 * shape]).astype(np.uint8))
    shown = decode(encoded(icon.convert(mode)), source__color="grey")
    assert np.array_equal(shown, np.where(shape, ink, ground))


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def renamed(profile):
    return profile.replace("sRGB".encode("utf-16-be"), "Test".encode("utf-16-be"))


def cmyk_profile():
    """A press on which only the black ink shows."""
    ramp = bytes(range(256))
    corners = b"".join(bytes([0 if corner % 2 else 255, 128, 128]) for corner in range(16))
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0])
    table += (
        struct.pack(">9i", *65536 * np.eye(3, dtype=int).ravel()) + 4 * ramp + corners + 3 * ramp
    )
    header = struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + SRGB[24:128]
    return header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_colours_are_converted_from_their_profile(decode, kind):
    # In this profile, the first channel is blue and the last is red.
    swapped = renamed(SRGB).replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ")
    swapped, picture = swapped.replace(b"?XYZ", b"bXYZ"), scene(0, (40, 60))
    assert difference(decode(encoded(picture, kind, icc_profile=swapped)), picture[..., ::-1]) < 5


def test_inks_are_converted_from_their_profile(decode):
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    assert decode(encoded(cyan, "JPEG", icc_profile=cmyk_profile())).min() > 250


@pytest.mark.parametrize("profile", [SRGB, b"junk", renamed(SRGB)[:300], cmyk_profile()], ids=len)
def test_an_srgb_or_unusable_profile_changes_nothing(decode, profile):
    picture = noise(0, (8, 8, 3))
    assert np.array_equal(decode(encoded(picture, icc_profile=profile)), picture)


@pytest.mark.parametrize("size", [(40, 60), (200, 300)])
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_turned_tiff_keeps_its_proportions(size, compression):
    upright = scene(0, size)
    content = encoded(np.rot90(upright).copy(), "TIFF", tiffinfo={274: 6}, compression=compression)
    form = decoding.Picture(content).form_within(1000)
    assert np.array_equal(decoding.Picture(content).pixels(form), upright)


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
