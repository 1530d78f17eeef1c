import numpy as np
import pytest
from PIL import Image

from anlle.tasks.results.names import unknown_id
from support.album import IMAGES, Album
from support.data import digits
from support.figures import assert_draws_data
from support.workspace import Workspace

VALUES, LABELS = digits(150)


def explained(workspace, id_, *arguments):
    return workspace.anlle("explain", id_, "--json", *arguments).json


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A kept fit with a burst, a copy, a broken file, a newcomer and a removed neighbour."""
    workspace = Workspace(tmp_path_factory.mktemp("explain"))
    album = Album(workspace.folder / "album")
    names = album.add(range(200))
    for i, noise in enumerate(np.random.default_rng(0).integers(2, size=(12, 8, 8), dtype="u1")):
        album.put(f"burst/{i}.png", IMAGES[5] + noise)
    album.put(r"$\nothing$/copy.png", IMAGES[0])
    (album.path / "broken.png").touch()
    workspace.run(album.path, update__policy="place")
    album.remove(explained(workspace, names[1])["neighbors"][0]["id"])
    album.put("new/one.png", IMAGES[300])
    workspace.run(album.path, update__policy="place")
    return workspace, names


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["adaptive", "knn", "paper"])
def test_the_numbers_are_those_of_the_data_for_fitted_and_held_out_samples(workspace, rule):
    source = workspace.save(VALUES, LABELS)
    table = workspace.open(
        workspace.run(source, neighbors__rule=rule, split__kind="fraction")
    ).samples()
    for role in ("fitted", "held_out"):
        id_ = table.index[table["role"] == role][0]
        found, own = explained(workspace, id_), VALUES[int(id_)].astype(float)
        rows, distances, weights = (
            np.array([each[key] for each in found["neighbors"]], float)
            for key in ("id", "distance", "weight")
        )
        neighbors = VALUES[rows.astype(int)]
        np.testing.assert_allclose(distances, np.linalg.norm(neighbors - own, axis=1))
        assert distances.max() <= found["threshold"] <= found["passed_over"][0]["distance"]
        assert found["error"] == pytest.approx(np.linalg.norm(own - weights @ neighbors))
        assert found["coordinates"]["30"] == table.loc[id_, "dim_1":].tolist()
        assert (found["role"], bool(found["predictions"])) == (role, role == "held_out")
    (prediction,) = found["predictions"]
    assert prediction["predicted"] == table.loc[id_, "predicted"]
    assert prediction["predicted"] == table.loc[prediction["because_of"], "label"]


def test_a_near_duplicate_has_its_twin_as_nearest(grown):
    workspace, _ = grown
    table = workspace.open().samples()
    found = explained(workspace, table.index[table["role"] == "set_aside"][0])
    assert found["role"] == "set_aside"
    assert found["neighbors"][0]["distance"] <= 8 < found["median_nearest"]


def test_a_newcomer_is_placed_and_names_its_run(grown):
    found = explained(grown[0], "new/one.png")
    assert (found["role"], found["arrival"]) == ("placed", found["run"])


@pytest.mark.slow
def test_a_copy_names_its_original_and_is_drawn_without_touching_the_store(grown, figures):
    workspace, names = grown
    before = workspace.snapshot()
    found = explained(workspace, r"$\nothing$/copy.png", "--plot", "copy.png")
    assert [each["id"] for each in found["copies"]] == [names[0]]
    assert Image.open(workspace.folder / "copy.png").format == "PNG"
    (figure,) = figures
    assert_draws_data(figure)
    # The sample, its reconstruction, and its neighbours.
    assert sum(len(axes.images) for axes in figure.axes) == 2 + min(len(found["neighbors"]), 12)
    assert workspace.snapshot() == before


@pytest.mark.slow
def test_a_removed_neighbour_is_shown_as_such_and_has_no_column(grown):
    workspace, names = grown
    removed = explained(workspace, names[1], "--plot")["neighbors"][0]
    assert removed["id"] == "(removed)"
    run = workspace.open()
    total = run.neighbor_weights().sum(axis=1)[run.samples().loc[names[1], "row"]]
    assert total == pytest.approx(1 - removed["weight"])


def test_a_skipped_file_gets_its_reason(grown):
    workspace, _ = grown
    (skipped,) = workspace.open().record.skipped
    result = workspace.anlle("explain", "broken.png")
    assert "broken.png is skipped" in result.out
    assert skipped.reason in result.out


def test_a_plot_never_lands_in_the_source(grown):
    workspace, names = grown
    result = workspace.anlle("explain", names[0], "--plot", f"album/{names[0]}")
    assert (result.status, "inside the source" in result.err) == (2, True)


@pytest.mark.slow
def test_a_split_by_label_explains_the_tested_fold_and_the_unused(workspace, figures):
    source = workspace.save(VALUES[:60], LABELS[:60] % 2)
    workspace.run(source, split__kind="folds", split__folds=2)
    second = str(np.flatnonzero(LABELS % 2)[1])
    found = explained(workspace, second, "--plot", "row.svg")
    assert_draws_data(*figures)
    assert (found["fold"], found["role"]) == (2, "held_out")
    assert explained(workspace, second, "--fold", 1)["predictions"] == []
    workspace.run(source, split__kind="per_class", split__train=10, split__test=2)
    assert explained(workspace, "59")["role"] == "unused"


@pytest.mark.parametrize(
    "typed",
    ["class-7/IMG_4321.jpg", "clas-7/img_43217.jpg", "IMG_43217.jpg", "a/class-7/IMG_43217.jpg"],
)
def test_an_unknown_id_among_many_gets_the_nearest(typed):
    ids = [f"class-{i % 10}/IMG_{i}.jpg" for i in range(60_000)]
    wanted = "'class-1/IMG_4321.jpg'" if typed.endswith("4321.jpg") else "'class-7/IMG_43217.jpg'"
    assert wanted in str(unknown_id(typed, ids))


def test_a_path_from_the_findings_is_explained_as_its_id(grown):
    workspace, names = grown
    for id_ in (names[1], "broken.png"):
        assert explained(workspace, workspace.folder / "album" / id_) == explained(workspace, id_)


def test_an_excluded_input_is_not_called_unknown(workspace):
    album, table = Album(workspace.folder / "album"), workspace.folder / "corrections.csv"
    gone = album.add(range(20))[0]
    table.write_text(f"id,exclude\n{gone},true\n")
    workspace.run(album.path, source__corrections=str(table))

    assert explained(workspace, gone)["role"] == "excluded"
    assert "your corrections leave it out" in workspace.anlle("similar", gone).err
    by_path = workspace.anlle("similar", album.path / gone, "--json").json
    assert (by_path["id"], len(by_path["similar"])) == (None, 10)
