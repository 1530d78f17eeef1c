import numpy as np
import pytest

from support.album import Album
from support.data import digits, swiss_roll

VALUES, LABELS = digits(150)


def diff(workspace, a, b):
    before = workspace.snapshot()
    assert workspace.anlle("diff", a.run, b.run).status == 0
    found = workspace.anlle("diff", a.run, b.run, "--json").json
    assert workspace.snapshot() == before
    return found


def neighbor_ids(run):
    graph, ids = run.graph().toarray(), run.graph_ids
    return {id_: set(ids[row].tolist()) for id_, row in zip(ids.tolist(), graph, strict=True)}


@pytest.mark.slow
def test_a_setting_shows_with_its_stage_and_the_predictions_that_it_flipped(workspace):
    source = workspace.save(VALUES, LABELS)
    a, b = (
        workspace.run(source, neighbors__rule="knn", neighbors__k=k, embedding__dims=[4])
        for k in (8, 16)
    )
    found = diff(workspace, a, b)
    assert found["settings"] == [{"key": "neighbors.k", "a": 8, "b": 16}]
    assert found["first_difference"] == "neighbors"
    assert found["neighbors"]["mean_overlap"] == 0.5
    before, after = (workspace.open(each).predictions() for each in (a, b))
    flips = found["predictions"]
    assert [int(each["id"]) for each in flips["flipped"]] == [*np.flatnonzero(before != after)]
    (accuracy,) = found["accuracy"]
    gained = flips["now_right"] - flips["now_wrong"]
    assert gained == pytest.approx(150 * (accuracy["b"] - accuracy["a"]))


@pytest.mark.slow
def test_samples_are_followed_through_growth_and_renames(workspace):
    album = Album(workspace.folder / "album")
    names = album.add(range(150))
    a = workspace.run(album.path)
    added = album.add(range(150, 160))
    album.remove(names[0])
    album.move(names[1], "other/moved.png")
    b = workspace.run(album.path)
    found = diff(workspace, a, b)
    samples = found["samples"]
    assert (set(samples["added"]), samples["removed"]) == (set(added), names[:1])
    assert samples["renamed"] == {"other/moved.png": names[1]}
    assert (found["first_difference"], found["shared"]) == ("ingest", 149)

    old, new = (neighbor_ids(workspace.open(each)) for each in (a, b))
    was = samples["renamed"]
    new = {was.get(id_, id_): {was.get(n, n) for n in near} for id_, near in new.items()}
    overlaps = [len(old[id_] & new[id_]) / len(old[id_] | new[id_]) for id_ in names[1:]]
    assert found["neighbors"]["mean_overlap"] == pytest.approx(np.mean(overlaps))


@pytest.mark.slow
def test_the_same_shape_at_another_size_has_not_moved(workspace):
    roll = swiss_roll(150)[0]
    a, b = workspace.run(roll), workspace.run(4 * roll)
    on_map = diff(workspace, a, b)["movement"]["by_dimension"][0]
    assert on_map["size_ratio"] == pytest.approx(4)
    assert on_map["max"] < 1e-5
    assert diff(workspace, a, a)["first_difference"] is None


@pytest.mark.slow
def test_rows_of_unrelated_sources_are_not_compared(workspace):
    a, b = (workspace.run(workspace.save(VALUES[i : i + 20], name=f"part{i}")) for i in (0, 20))
    found = diff(workspace, a, b)
    assert (found["shared"], found["movement"]) == (None, None)
