"""Runs with `features.model`: what reaches the model, and that nothing reaches it twice."""

import numpy as np
import pytest
from PIL import Image

from anlle.lle_ops.errors import AnlleError, InputError
from anlle.tasks.features.vectors import feature_settings, features_of
from support.models import MODEL, NOISE, config_of, photographs, vectors
from support.workspace import cached, flip_a_bit, statuses

# One worker imports torch.
pytestmark = pytest.mark.xdist_group("models")


def stored_vectors(workspace, record):
    run = workspace.open(record)
    stage = run.stage("features")
    return run.store.segment_set(stage.attrs["family"]).rows(stage["hashes"])[:]


def test_pixels_are_flattened_and_not_stored_twice(workspace):
    np.testing.assert_array_equal(vectors(NOISE, None), NOISE.reshape(60, -1))
    run = workspace.open(workspace.run(NOISE, features__model="pixels"))
    assert run.stage("features").attrs["family"] == run.stage("ingest").attrs["family"]
    assert run.stage("features").attrs["n_features"] == 12 * 12 * 3
    assert len(list(workspace.store.glob("segments/*/"))) == 1


@pytest.mark.parametrize("shape", [(30,), (3, 12, 12)])
def test_what_is_no_image_is_refused_before_the_model_is_looked_for(tmp_path, shape):
    with pytest.raises(InputError, match="needs images"):
        feature_settings(config_of(tmp_path / "absent"), shape)


def test_each_image_passes_through_the_model_once_as_a_collection_grows(workspace, passed):
    images, labels = photographs(18), np.arange(18) % 2

    def run(rows):
        data = workspace.save(images[rows], labels[rows])
        return workspace.run(data, features__model=MODEL, embedding__dims=2)

    assert statuses(run(slice(14)))["features"] == "computed"
    assert len(passed) == 14
    grown = run(slice(18))
    assert statuses(grown)["features"] == "updated"
    assert grown.metrics["baselines"]["raw"] == 1
    assert stored_vectors(workspace, grown).shape == (18, 384)
    assert "features" in cached(run(slice(None, None, -1)))
    run(slice(2, 18))
    assert sorted(passed) == sorted(image.tobytes() for image in images)


def test_an_interrupted_run_resumes_and_damage_is_mended(workspace, tiny, passed, monkeypatch):
    monkeypatch.setattr("anlle.tasks.stages.features._SEGMENT_SECONDS", 0)
    monkeypatch.setattr("anlle.tasks.stages.features._MODEL_BATCH", 16)

    def interrupt(label, done, total):
        if label == "features" and done >= 32:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        workspace.run(NOISE, interrupt, features__model=str(tiny), compute__workers=1)
    assert len(passed) == 32
    whole = stored_vectors(
        workspace, workspace.run(NOISE, features__model=str(tiny), compute__workers=1)
    )
    assert len(passed) == len(set(passed)) == 60

    flip_a_bit(next(workspace.store.glob("segments/model-*/*/values/c/0/0")))
    mended = stored_vectors(workspace, workspace.run(NOISE, features__model=str(tiny)))
    assert 60 < len(passed) <= 60 + 16
    np.testing.assert_allclose(mended, whole, atol=1e-5)


def test_the_same_picture_gives_the_same_vector_in_any_dtype_and_layout(tiny):
    grey = NOISE[:4, :, :7, 0]
    expected = vectors(grey, tiny)
    scaled = (grey / 255, grey.astype(np.float32), grey.astype(int), grey * np.uint16(257))
    for same in (*scaled, grey[..., None], np.stack([grey] * 3, axis=-1)):
        np.testing.assert_array_equal(vectors(same, tiny), expected)
    assert vectors(grey[:0], tiny).shape == (0, 16)
    assert vectors(np.ones((1, 1, 100_000)), tiny).shape == (1, 16)
    with pytest.raises(InputError, match="from 0 to 1 or from 0 to 255"):
        vectors(grey / 127.5 - 1, tiny)


def test_images_that_the_model_cannot_tell_apart_land_together(workspace, tiny):
    # Copies that differ by less than one grey level.
    images = np.concatenate([NOISE, NOISE[:5] + 0.01])
    points = workspace.embed(images, features__model=str(tiny), embedding__dims=2)
    assert np.isfinite(points).all()
    assert np.abs(points[:5] - points[60:]).max() < 0.05 * points.std()


def test_similar_encodes_a_new_image_and_puts_a_known_one_at_no_distance(workspace, tiny):
    run = workspace.open(workspace.run(NOISE[1:], features__model=str(tiny), embedding__dims=2))
    found = []
    for image in NOISE[:2]:
        Image.fromarray(image).save(workspace.folder / "query.png")
        found.append(workspace.anlle("similar", "query.png", "--json").json["similar"][0])
    lengths = np.linalg.norm(run.features() - vectors(NOISE[:1], tiny), axis=1)
    assert found[0]["id"] == str(lengths.argmin())
    assert found[0]["distance"] == pytest.approx(lengths.min(), rel=1e-4)
    assert (found[1]["id"], found[1]["distance"]) == ("0", 0)


def test_settings_that_cannot_work_are_refused_before_any_image_is_encoded(workspace, tiny, passed):
    with pytest.raises(InputError, match="between 1 and 59"):
        workspace.run(NOISE, features__model=str(tiny), embedding__dims=[60])
    assert (passed, workspace.store.exists()) == ([], False)


def test_a_later_refusal_does_not_take_back_the_models_work(workspace, tiny, passed):
    too_few = {"neighbors__rule": "knn", "neighbors__k": 2, "embedding__method": "ltsa"}
    with pytest.raises(InputError, match="needs 4 neighbours"):
        workspace.run(NOISE, features__model=str(tiny), **too_few)
    assert workspace.open().record.state == "failed"
    assert statuses(workspace.run(NOISE, features__model=str(tiny)))["features"] == "cached"
    assert len(passed) == len(NOISE)


def test_a_file_gets_the_vector_of_the_models_own_processor(transformers, workspace, tiny):
    processor = transformers.ViTImageProcessorPil(
        size={"shortest_edge": 32}, crop_size={"height": 32, "width": 32}, do_center_crop=True
    )
    processor.save_pretrained(tiny)
    (folder := workspace.folder / "photos").mkdir()
    for number, image in enumerate(photographs(7)):
        Image.fromarray(image).resize((400, 150 + number)).save(folder / f"{number}.png")
    (folder / "6.png").rename(new := workspace.folder / "new.png")
    inputs = processor(
        [Image.open(file) for file in (*sorted(folder.iterdir()), new)], return_tensors="pt"
    )
    theirs = transformers.AutoModel.from_pretrained(tiny)(**inputs).pooler_output.detach().numpy()

    run = workspace.open(workspace.run(folder, features__model=str(tiny), stages__targets="map"))
    np.testing.assert_allclose(run.features(), theirs[:6], atol=1e-5)
    nearest = np.linalg.norm(theirs[:6] - theirs[6], axis=1).min()
    assert run.embed(new).distances[0, 0] == pytest.approx(nearest, abs=1e-5)
    assert not run.store.segment_set("uint8-224x224x3").path.exists()


def test_a_file_that_changes_before_it_is_encoded_gets_no_vector(workspace, tiny):
    (folder := workspace.folder / "photos").mkdir()
    for number, image in enumerate(NOISE[:5]):
        Image.fromarray(image).save(folder / f"{number}.png")

    def overwrite(label, *_):
        if label == "split":
            Image.fromarray(NOISE[9]).save(folder / "3.png")

    with pytest.raises(AnlleError, match=r"3\.png changed while"):
        workspace.run(folder, overwrite, features__model=str(tiny))
    assert workspace.run(folder, features__model=str(tiny)).n_samples == 5


def test_a_stored_run_of_an_earlier_version_still_has_images_stretched_to_a_square(tiny, passed):
    config, wide = config_of(tiny), NOISE[:1, :6]
    settings = feature_settings(config, wide.shape[1:])
    for version in (settings["preprocessing"], 2):
        features_of(wide, config, settings | {"preprocessing": version})
    assert passed == [wide.tobytes(), Image.fromarray(wide[0]).resize((12, 12)).tobytes()]
