"""Which columns of a table are features, and what happens to rows with gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from anlle.lle_ops.errors import InputError
from support.reading import read


@pytest.fixture(params=["csv", "parquet"])
def saved(request, tmp_path):
    def save(table):
        path = tmp_path / f"t.{request.param}"
        getattr(table, f"to_{request.param}")(path, index=False)
        return path

    return save


@pytest.mark.parametrize("name", ["patient_id", "SubjectID", "Tube No", "userid", "X", "...1"])
def test_numbers_that_name_rows_are_the_ids(saved, frame, name):
    ids = np.arange(1, 61) * 37
    found = read(saved(frame.assign(**{name: ids})))
    assert_array_equal(found.samples, frame)
    assert (found.ids, found.warnings) == (list(map(str, ids)), [])
    assert found.scan.read_as.ids == f"column {name!r} (source.id_column)"


def test_a_repeating_id_is_left_out_and_measurements_are_not(saved, frame):
    frame = frame.rename(columns={"a": "X", "b": "lipid"})
    found = read(saved(frame.assign(site_id=np.arange(60) % 7)))
    assert_array_equal(found.samples, frame)
    assert "comparison: 'site_id'" in found.warnings[0]


def test_a_column_that_dwarfs_the_rest_is_named_and_can_be_dropped(saved, frame):
    path = saved(frame.assign(stamp=np.arange(60) * 100.5, label="ash"))
    [warning] = read(path).warnings
    assert "'stamp'" in warning
    assert "source.drop_columns" in warning
    found = read(path, drop_columns=["Stamp"])
    assert_array_equal(found.samples, frame)
    assert found.warnings == []
    assert found.scan.read_as.labels == "column 'label' (source.label_column)"
    assert "not among the features: 'stamp'" in found.scan.read_as.notes[0]
    with pytest.raises(InputError, match="Did you mean 'stamp'"):
        read(path, drop_columns=["stmap"])


def test_classes_among_the_features_are_named_but_pixels_and_counts_are_not(saved, frame):
    random = np.random.default_rng(0)
    pixels = random.integers(256, size=(60, 16)) * (random.random((60, 16)) < np.arange(16) / 16)
    for values in (frame, pixels, random.poisson(random.lognormal(size=30), (60, 30))):
        table = pd.DataFrame(values).add_prefix("f")
        assert read(saved(table)).warnings == []
        name = "cell_type" if table.shape[1] == 30 else "last"
        path = saved(table.assign(**{name: np.arange(60) // 20}))
        [warning] = read(path).warnings
        assert repr(name) in warning
        assert "source.label_column" in warning
        assert read(path, label_column=name).warnings == read(path, labels="none").warnings == []


@pytest.mark.parametrize("as_vectors", [False, True])
def test_rows_with_gaps_are_skipped_on_request(tmp_path, saved, frame, as_vectors):
    kept = np.delete(np.arange(60), [0, 7])
    table = frame.copy()
    table.loc[[0, 7], "b"] = np.nan
    if as_vectors:
        table = pd.DataFrame({"b": [None, *table.to_numpy().tolist()[1:]]})
    path = saved(table.assign(label=np.arange(60)))
    with pytest.raises(InputError, match=r"column 'b' .* source.missing = \"skip\""):
        read(path)
    np.save(tmp_path / "labels.npy", np.arange(60))
    for settings in ({}, {"labels": str(tmp_path / "labels.npy")}):
        found = read(path, missing="skip", **settings)
        assert_array_equal(found.samples, frame.loc[kept])
        assert found.ids == found.labels == list(map(str, kept))
        assert [each.id for each in found.scan.skipped] == ["0", "7"]
        assert "column 'b'" in found.scan.skipped[1].reason


def test_an_empty_label_column_is_announced(saved, frame):
    [warning] = read(saved(frame.assign(label=None))).warnings
    assert "label column 'label'" in warning
