import numpy as np
import pandas as pd
import pytest
from PIL import Image

from anlle import ANLLE
from anlle.lle_ops.errors import InputError
from support.album import IMAGES, LABELS, Album
from support.data import digits, gaussian


@pytest.fixture
def run(workspace, album):
    return workspace.open(workspace.run(album.path, embedding__dims=[10]))


def test_new_samples_land_where_the_estimator_puts_them(run):
    model = ANLLE(10).fit(IMAGES[:300].reshape(-1, 64))
    placed = run.embed(IMAGES[300:400])
    expected = model.transform(IMAGES[300:400].reshape(-1, 64))
    np.testing.assert_allclose(placed.embedding, expected, atol=1e-5)
    assert (placed.predicted == LABELS[300:400].astype(str)).mean() > 0.85
    np.testing.assert_array_equal(
        run.embed(IMAGES[300:400].reshape(-1, 64)).novelty, placed.novelty
    )


@pytest.mark.slow
def test_known_samples_get_their_own_aligned_coordinates(workspace, album, run):
    album.add(range(300, 330))
    run = workspace.open(workspace.run(album.path, embedding__dims=[10]))
    placed = run.embed(album.path, 2)
    np.testing.assert_array_equal(placed.embedding, run.embedding(2))
    np.testing.assert_array_equal(placed.nearest[:, 0], run.ids)
    assert not placed.novelty.any()
    # A near-copy shows that new samples are moved by the same alignment.
    twin = run.embed(IMAGES[:1] + 1e-3 * np.eye(8)).embedding[0]
    nearest = np.linalg.norm(run.embedding() - twin, axis=1).argmin()
    assert run.ids[nearest] == f"{LABELS[0]}/0.png"


def test_novelty_tells_more_of_the_same_from_something_else(run):
    usual, odd = run.embed(IMAGES[300:400]), run.embed(255 - IMAGES[300:400])
    assert np.median(usual.novelty) == pytest.approx(1, abs=0.15)
    assert odd.novelty.min() > usual.novelty.max()


def test_the_command_reads_images_as_the_run_did_and_stores_nothing(workspace, run):
    inbox, before = Album(workspace.folder / "inbox"), workspace.snapshot()
    large_colour = np.stack([IMAGES[0].repeat(4, 0).repeat(4, 1)] * 3, axis=-1)
    inbox.put("=big.png", large_colour)
    for i in range(5):
        inbox.put(f"copy-{i}.png", IMAGES[i])
    (inbox.path / "empty.png").touch()
    written = workspace.anlle("embed", inbox.path, "-o", "new.csv", "--json").json
    assert [each["id"] for each in written["skipped"]] == ["empty.png"]
    table = pd.read_csv(workspace.folder / "new.csv", dtype=str, index_col="id")
    assert table.loc["'=big.png", "nearest_1"] == f"{LABELS[0]}/0.png"
    assert table.loc["copy-3.png", "predicted"] == str(LABELS[3])
    one = workspace.anlle("embed", inbox.path / "copy-3.png", "-o", "one.npz", "--json").json
    assert one["n_samples"] == 1
    assert workspace.snapshot() == before


def test_samples_of_another_shape_are_refused(run):
    with pytest.raises(InputError, match=r"rows of 9 numbers.*images, read as \(8, 8\)"):
        run.embed(np.ones((2, 9)))


def test_a_table_is_matched_to_the_runs_columns_by_name(workspace):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["a", "b", "c"])
    table.to_csv(path := workspace.folder / "known.csv", index=False)
    run, new = workspace.open(workspace.run(path)), workspace.folder / "new.csv"
    for header in (["A", "B", "C"], False):
        table[:5].to_csv(new, index=False, header=header)
        assert not run.embed(new).novelty.any()
    shuffled = table[["c", "a", "b"]].assign(note="new", age=7)
    shuffled.to_csv(new, index=False)
    shuffled.to_parquet(new.with_suffix(".parquet"))
    for given in (new, new.with_suffix(".parquet"), shuffled):
        assert run.embed(given).nearest[:, 0].tolist() == list(map(str, range(40)))
        assert not run.embed(given).novelty.any()
    table[["b"]].to_csv(new, index=False)
    for given in (new, table[["b"]]):
        with pytest.raises(InputError, match="lacks 2 of the run's feature columns: 'a', 'c'"):
            run.embed(given)


@pytest.mark.slow
def test_the_runs_label_table_is_never_written_over(workspace, album):
    table = workspace.folder / "labels.csv"
    table.write_text(
        text := "file,label\n" + "".join(f"{name},{name[0]}\n" for name in album.names)
    )
    workspace.run(album.path, source__labels=table, embedding__dims=[2])
    assert workspace.anlle("embed", album.path, "-o", table).status == 2
    assert table.read_text() == text


@pytest.mark.slow
def test_one_sample_in_memory_needs_no_batch_axis(workspace, album):
    run = workspace.open(workspace.run(album.path))
    with Image.open(album.path / album.names[0]) as image:
        for one in (image, np.asarray(image), np.asarray(image).ravel()):
            assert run.embed(one).nearest[:, 0].tolist() == album.names[:1]


def test_a_set_of_copies_has_one_vote_on_a_new_sample(workspace):
    values, labels = digits(440)
    new, values, labels = values[400:], values[:400], labels[:400]
    alone = workspace.elsewhere()
    expected = alone.open(alone.run(alone.save(values, labels))).embed(new)
    copies = np.repeat(values[:10], 40, axis=0) + 0.01 * gaussian(400, 64)
    crowded = workspace.save(np.vstack([values, copies]), np.append(labels, labels[:10].repeat(40)))
    placed = workspace.open(workspace.run(crowded)).embed(new)
    np.testing.assert_allclose(placed.confidence, expected.confidence, atol=0.01)
