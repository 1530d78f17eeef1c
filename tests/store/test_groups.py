import pickle
import warnings

import numpy as np
import pytest
import xarray
import zarr

from anlle.store.groups import DamagedError, Group
from anlle.store.zarr_io import write_group
from support.workspace import flip_a_bit

NUMBERS = np.arange(600_000.0).reshape(-1, 3)
TEXT = np.array(["é 猫", "", "007"], dtype=np.dtypes.StringDType())


@pytest.fixture
def group(tmp_path):
    variables = {
        "numbers": ("row column", NUMBERS),
        "zeros": ("few", np.zeros(3)),
        "text": ("few", TEXT),
        "nothing": ("none", np.empty(0)),
    }
    return write_group(tmp_path / "group", variables, {"answer": 42})


@pytest.mark.parametrize(
    "selection",
    [slice(None), slice(66_000, 70_000), slice(None, None, -1), 7, -1, (5, 2), (slice(9), 1)],
)
def test_a_stored_array_is_indexed_like_the_original(group, selection):
    np.testing.assert_array_equal(group["numbers"][selection], NUMBERS[selection])


def test_zarr_and_xarray_read_a_group_without_a_warning(group):
    with warnings.catch_warnings(action="error"):
        plain, dataset = zarr.open(group.path, mode="r"), xarray.open_zarr(group.path)
        assert plain.attrs["answer"] == 42
        assert plain["text"][:].tolist() == TEXT.tolist()
        assert dataset["numbers"].dims == ("row", "column")
        np.testing.assert_array_equal(dataset["numbers"], NUMBERS)


@pytest.mark.parametrize("name", ["numbers/c/1/0", "zeros/c/0", "zarr.json", "manifest.json"])
@pytest.mark.parametrize(
    "harm", [flip_a_bit, lambda path: path.unlink(), lambda path: path.write_bytes(b"")]
)
def test_harm_to_any_file_is_named_and_never_read_as_data(group, name, harm):
    assert group.damage() == []
    harm(group.path / name)
    assert [error.path for error in Group(group.path).damage()] == [group.path / name]
    with pytest.raises(DamagedError, match=name):
        [array[:] for array in Group(group.path).values()]


def test_swapped_chunks_are_damage_although_each_passes_its_own_checksum(group):
    first, second = (group.path / f"numbers/c/{i}/0" for i in range(2))
    first.write_bytes(second.read_bytes())
    assert [error.path for error in group.damage()] == [first]


def test_a_stored_array_travels_as_a_reference(group):
    group["numbers"][:]
    sent = pickle.dumps(group["numbers"])
    assert len(sent) < 1000
    np.testing.assert_array_equal(pickle.loads(sent)[:5], NUMBERS[:5])
