"""Conventions that the stored stages share."""

from enum import IntEnum
from typing import TYPE_CHECKING

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.store.groups import Group
from anlle.store.segments import SegmentRows
from anlle.store.store import Store

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAP_DIMENSION = 2
DEFAULT_DIMENSION = 30


class Role(IntEnum):
    """What a fold does with a sample. Only `project` knows the last two from the fitted."""

    UNUSED = 0
    FITTED = 1
    HELD_OUT = 2
    SET_ASIDE = 3
    PLACED = 4


def points_of(store: Store, stage: Group) -> SegmentRows:
    """The vectors behind a stage's rows. Rows are always in the order of their content hashes."""
    return store.segment_set(stage.attrs["family"]).rows(stage["hashes"])


def sparse_arrays(name: str, matrix: "csr_array", row: str) -> dict[str, tuple[str, Rows]]:
    return {
        f"{name}_indptr": (f"{row}_boundary", matrix.indptr),
        f"{name}_indices": (f"{name}_entry", matrix.indices),
        f"{name}_data": (f"{name}_entry", matrix.data),
    }


def sparse_in(stage: Group, name: str, n_columns: int) -> "csr_array":
    from scipy.sparse import csr_array

    data, indices, indptr = (stage[f"{name}_{part}"][:] for part in ("data", "indices", "indptr"))
    return csr_array((data, indices, indptr), shape=(len(indptr) - 1, n_columns))


def suffixes(dimensions: list[int]) -> dict[int, str]:
    """Where a stage has arrays for each dimension, the largest one's bear the plain names."""
    return {d: "" if d == max(dimensions) else f"_{d}" for d in dimensions}


def entry_roles(split: Group, catalog: Group) -> Array:
    """(n_folds, n_entries): what the split does with each input."""
    return (
        split["entry_role"][:] if "entry_role" in split else split["role"][:, catalog["sample"][:]]
    )


def is_unsplit(split: Group) -> bool:
    return bool(split.attrs["settings"]["split.kind"] == "none")


def leaves_one_out(split: Group, project: Group) -> bool:
    """Whether each sample is scored by the others. Not so once supervision has seen its label."""
    return is_unsplit(split) and not project.attrs["supervised"]


def mention(content_hash: bytes) -> str:
    """How a stage that does not read the catalog names a sample. The run puts its id in."""
    return f"<sample {content_hash.hex():0<32}>"
