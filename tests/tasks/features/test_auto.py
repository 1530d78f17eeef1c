"""`features.model = "auto"`: what it chooses, and what a run on photographs stores and repeats."""

import numpy as np
import pytest
from PIL import Image

from anlle.lle_ops.errors import AnlleError
from anlle.store.files import size_of
from anlle.tasks.features.builtin import encoder
from anlle.tasks.sources import scanner
from anlle.tasks.sources.images.decoding import Picture
from support.models import NOISE, photographs
from support.workspace import computed, flip_a_bit

FINDINGS = {"stages__targets": ["findings"]}


@pytest.fixture
def encoded(builtin_model, monkeypatch):
    """Every picture that goes through the built-in model."""
    pictures, encode = [], encoder.encode

    def record(batch, workers):
        pictures.extend(batch)
        return encode(batch, workers)

    monkeypatch.setattr(encoder, "encode", record)
    return pictures


def save_photographs(folder, n, size=(300, 200), mode="RGB"):
    for number, image in enumerate(photographs(n)):
        (file := folder / f"scene-{number % 2}" / f"{number}.jpg").parent.mkdir(
            parents=True, exist_ok=True
        )
        if not file.exists():
            Image.fromarray(image).resize(size).convert(mode).save(file, quality=95)
    return folder


@pytest.mark.parametrize(
    ("size", "mode", "settings", "means"),
    [
        ((300, 200), "RGB", [], "the built-in model"),
        ((32, 32), "RGB", [], "the built-in model"),
        ((300, 200), "L", [], "the built-in model"),
        ((92, 112), "L", [], "their pixels"),
        ((92, 112), "L", ["features.model=builtin"], "the built-in model"),
        ((300, 200), "RGB", ["features.model=Pixels"], "their pixels"),
        ((300, 200), "RGB", ["source.size=16"], "their pixels"),
        ((300, 200), "RGB", ["source.color=grey"], "their pixels"),
        ((300, 200), "RGB", ["features.metric=gradients"], "their pixels"),
        ((300, 200), "RGB", ["features.metric=cosine"], "the built-in model"),
    ],
)
def test_the_plan_says_what_files_are_compared_by_and_how_long_a_model_takes(
    workspace, monkeypatch, size, mode, settings, means
):
    monkeypatch.setattr("anlle.tasks.pipeline.duration.weights_at_hand", lambda: None)
    folder = save_photographs(workspace.folder / "photos", 6, size, mode)
    shown = workspace.anlle("plan", folder, *(f"--set={each}" for each in settings)).out
    assert f"compared by {means}" in shown
    assert ("6 new images will take about" in shown) == (means != "their pixels")
    assert not workspace.store.exists()


@pytest.mark.parametrize(
    ("shape", "has_model"),
    [((12,), False), ((12, 12), False), ((12, 12, 1), False), ((12, 12, 3), True)],
)
def test_of_arrays_only_colour_images_get_the_model(workspace, monkeypatch, shape, has_model):
    monkeypatch.setattr("anlle.tasks.pipeline.duration.weights_at_hand", lambda: None)
    source = workspace.save(np.random.default_rng(0).integers(256, size=(20, *shape), dtype="u1"))
    assert (workspace.anlle("plan", source, "--json").json["seconds"] is not None) == has_model


def test_without_the_weights_a_run_stops_before_it_stores_a_picture(workspace, monkeypatch):
    def offline():
        raise AnlleError("no weights")

    monkeypatch.setattr("anlle.tasks.pipeline.loop.weights_file", offline)
    with pytest.raises(AnlleError, match="no weights"):
        workspace.run(save_photographs(workspace.folder / "photos", 6))
    assert list(workspace.store.glob("segments/*/*/")) == []


def test_photographs_grow_show_and_verify_in_a_small_store(workspace, encoded):
    folder = save_photographs(workspace.folder / "photos", 20)
    sizes = []
    workspace.run(folder, lambda *_: sizes.append(size_of(workspace.store / "segments")))
    assert 0 < max(sizes) < 20 * 25_000
    assert computed(workspace.run(folder)) == set()
    Image.fromarray(NOISE[0]).resize((500, 400)).save(folder / "scene-0" / "new.jpg")
    run = workspace.open(workspace.run(folder))
    assert (len(encoded), run.record.metrics["suggested_accuracy"] > 0.9) == (21, True)

    shown = run.images([run.rows[run.ids.tolist().index("scene-1/5.jpg")]])[0]
    assert any(np.array_equal(shown, each) for each in encoded)
    assert (
        np.abs(
            shown - np.asarray(Image.open(folder / "scene-1/5.jpg").resize((224, 224)), float)
        ).mean()
        < 4
    )
    assert run.embed(folder / "scene-1/5.jpg").distances[0, 0] == 0
    for command in (
        "inspect --stage ingest --plot",
        "explain scene-1/5.jpg --plot",
        "report -o site/",
        "gc --keep 1",
        "verify",
    ):
        assert workspace.anlle(*command.split()).status == 0

    vectors = run.features()
    for family in ("model", "pictures"):
        flip_a_bit(next(workspace.store.glob(f"segments/{family}-*/*/values/c/0/0")))
    np.testing.assert_array_equal(workspace.open(workspace.run(folder)).features(), vectors)
    assert workspace.anlle("verify").status == 0


def test_a_vector_depends_neither_on_its_night_nor_on_what_is_kept(workspace, encoded):
    workspace.run(folder := save_photographs(workspace.folder / "photos", 5), **FINDINGS)
    grown = workspace.open(workspace.run(save_photographs(folder, 8), **FINDINGS))
    other = workspace.elsewhere()
    kept = other.open(other.run(folder, source__keep_pixels=True, compute__workers=1, **FINDINGS))
    np.testing.assert_array_equal(grown.features(), kept.features())
    exact = Image.open(folder / kept.ids[0]).resize((224, 224), reducing_gap=3)
    np.testing.assert_array_equal(kept.images(kept.rows[:1])[0], exact)


def test_a_collection_that_ran_on_pixels_moves_with_an_alert_and_its_run_held(workspace, encoded):
    folder, settings = save_photographs(workspace.folder / "photos", 14), {"retention__keep": 1}
    before = workspace.run(folder, features__model="pixels", **settings)
    moved = workspace.run(folder, **settings)
    (alert,) = moved.alerts
    assert (alert.kind, "features.model = 'pixels'" in alert.message) == ("reading_changed", True)
    assert [(hold.run, hold.reason) for hold in moved.holds] == [(before.run, "reading")]
    assert workspace.run(folder, **settings).alerts == []
    back = workspace.run(folder, features__model="pixels", **settings)
    assert (computed(back), back.alerts, back.changes) == (set(), [], None)


def test_a_scan_that_is_interrupted_decodes_only_the_rest_again(workspace, monkeypatch):
    folder, decoded, pixels = save_photographs(workspace.folder / "photos", 12), [], Picture.pixels
    monkeypatch.setattr(scanner, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("anlle.tasks.sources.images.source._MOST_BATCH_ROWS", 4)
    monkeypatch.setattr(Picture, "pixels", lambda *given: decoded.append(1) or pixels(*given))

    def interrupt(label, done, total):
        if (label, done) == ("ingest", total):
            raise KeyboardInterrupt

    settings = {"features__model": "pixels", **FINDINGS}
    with pytest.raises(KeyboardInterrupt):
        workspace.run(folder, interrupt, **settings)
    decoded.clear()
    assert (workspace.run(folder, **settings).n_samples, len(decoded)) == (12, 4)


def test_a_deleted_image_that_a_kept_fit_leans_on_is_still_drawn(workspace, encoded):
    folder = save_photographs(workspace.folder / "photos", 14)
    settings = {"update__policy": "place", "update__refit_share": 0.5, "retention__keep": 1}
    workspace.run(folder, **settings)
    near = workspace.anlle("explain", "scene-0/0.jpg", "--json").json["neighbors"][0]["id"]
    (folder / near).unlink()
    assert workspace.run(folder, **settings).update.action == "place"
    told = workspace.anlle("explain", "scene-0/0.jpg", "--plot", "sample.png")
    assert (told.status, told.err) == (0, "")
    assert Image.open(workspace.folder / "sample.png").width > 500
