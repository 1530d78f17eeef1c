"""Bad pictures, from the measures to a run's findings."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageFilter
from sklearn.datasets import load_sample_images

from anlle.lle_ops.scores import photometry
from anlle.lle_ops.scores.photometry import measured
from anlle.lle_ops.scores.spoilt import Spoilt
from anlle.tasks.output.summary import summary_text
from anlle.tasks.sources.images.decoding import Picture
from anlle.tasks.stages.catalog import CatalogView
from support.data import digits
from support.workspace import computed

TEMPLE = load_sample_images().images[0]
SCENES = np.array(
    [TEMPLE[y : y + 96, x : x + 144] for y in range(130, 330, 40) for x in range(0, 240, 30)]
)
PIXELS = {"features__model": "pixels", "source__size": [96, 144], "stages__targets": ["findings"]}


def blurred(scene):
    return np.asarray(Image.fromarray(scene).filter(ImageFilter.GaussianBlur(3)))


def faults_of(pictures, sets=None):
    sets = np.arange(len(pictures)) if sets is None else sets
    return Spoilt.among(measured(np.array(pictures)), None, sets).faults.tolist()


def shaken(scene):
    return np.mean([np.roll(scene, step, axis=1) for step in range(15)], axis=0).astype(np.uint8)


SPOILERS = [
    ("blurred", blurred),
    ("blurred", shaken),
    ("dark", lambda scene: scene // 8),
    ("bright", lambda scene: 200 + scene // 5),
    ("blank", lambda scene: 90 + scene % 3),
]


@pytest.mark.parametrize(("fault", "spoil"), SPOILERS)
def test_a_fault_counts_only_where_the_others_lack_it(fault, spoil):
    assert faults_of([spoil(SCENES[0]), *SCENES[1:]]) == [fault] + [""] * 39
    assert faults_of(list(map(spoil, SCENES))) == [""] * 40


def test_many_copies_of_a_placeholder_do_not_make_it_usual():
    pictures, sets = [*SCENES, *[0 * SCENES[0]] * 60], np.arange(100).clip(max=40)
    assert faults_of(pictures, sets) == [""] * 40 + ["blank"] * 60


@pytest.mark.parametrize("picture", [SCENES[0], SCENES[1, :28, :28, 1]])
def test_the_measures_are_those_of_the_formulas(picture):
    def quantile(values, share):
        return np.quantile(values, share, method="inverted_cdf")

    def bend(down, right):
        ahead, behind = (np.roll(grey, (s * down, s * right), (0, 1)) for s in (1, -1))
        height, width = grey.shape
        inner = slice(down, height - down), slice(abs(right), width - abs(right))
        return quantile(np.abs(ahead + behind - 2 * grey)[inner], 0.9998)

    channels = np.atleast_3d(picture).astype(int)
    grey = channels[..., 0] if picture.ndim == 2 else (channels @ [77, 150, 29] + 128) // 256
    step, directions = min(8, len(grey) // 5), ((0, 1), (1, 0), (1, 1), (1, -1))
    expected = [
        min((bend(y, x) - 2) / bend(step * y, step * x) for y, x in directions),
        quantile(channels.max(axis=2), 0.99),
        255 - quantile(grey, 0.01),
        quantile(grey, 0.995) - quantile(grey, 0.005),
    ]
    np.testing.assert_allclose(measured(picture[None])[0], expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (50, 50, 3)])
def test_a_picture_without_edges_has_no_sharpness(shape):
    np.testing.assert_equal(measured(np.full((1, *shape), 7, np.uint8)), [[np.nan, 7, 248, 0]])


@pytest.fixture
def photos(workspace):
    """Files that are too large to be decoded at first sight, in two classes."""
    folder = workspace.folder / "photos"
    spoilt = {"soft": blurred(SCENES[0]), "black": 0 * SCENES[0]}
    for number, (name, scene) in enumerate([*enumerate(SCENES[1:]), *spoilt.items()]):
        (own := folder / ("high" if number < 16 else "low")).mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene).resize((288, 192), Image.Resampling.NEAREST).save(
            own / f"{name}.png"
        )
    Image.new("RGB", (1, 1), "red").save(folder / "low" / "dot.png")
    return folder


def test_a_run_lists_bad_pictures_and_does_not_trust_their_suggestions(workspace, photos):
    record = workspace.run(photos, **PIXELS)

    run = workspace.open(record)
    table = run.findings().set_index("id")
    bad = table[table.quality != ""]
    expected = {"low/black.png": "blank", "low/dot.png": "tiny", "low/soft.png": "blurred"}
    assert (bad.quality.to_dict(), record.findings["quality"]) == (expected, 3)
    assert bad[["width", "height"]].to_numpy().tolist() == [[288, 192], [1, 1], [288, 192]]
    assert bad.confidence.max() <= 0.5 < table.confidence.median()
    assert table.hash.tolist() == [each.tobytes().hex() for each in hash_bytes(run)]
    listed = workspace.anlle("findings", "--kind", "quality").out
    assert "tiny: 1 x 1 pixels" in listed
    assert "Bad pictures" in summary_text(record)


def hash_bytes(run):
    return CatalogView.of(run).group["hashes"][:]


def test_a_night_measures_only_its_arrivals(workspace, photos, monkeypatch):
    workspace.run(photos, **PIXELS)
    assert not computed(workspace.run(photos, **PIXELS))
    Image.fromarray(SCENES[0] // 8).save(photos / "low" / "night.png")
    counts = []
    monkeypatch.setattr(
        photometry, "measured", lambda all_: counts.append(len(all_)) or measured(all_)
    )

    grown = workspace.open(workspace.run(photos, **PIXELS)).findings().set_index("id")

    assert (counts, grown.quality["low/night.png"]) == ([1], "dark")
    other = workspace.elsewhere()
    fresh = other.open(other.run(photos, **PIXELS)).findings()
    np.testing.assert_array_equal(grown.sharpness, fresh.sharpness)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp"])
def test_a_size_is_that_of_the_upright_picture(tmp_path, ending):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.fromarray(TEMPLE).save(file := tmp_path / f"turned.{ending}", exif=exif)
    picture = Picture(file.read_bytes())
    assert picture.own_form() == picture.pixels().shape == (640, 427, 3)


def test_a_table_is_not_judged_and_its_summary_does_not_say_so(workspace):
    record = workspace.run(workspace.save(*digits(60)), stages__targets=["findings"])
    assert record.unjudged["quality"] == "the samples are not pictures"
    assert "pictures" not in summary_text(record)
    table = workspace.open(record).findings()
    assert (set(table.quality), set(table.width)) == ({""}, {-1})
