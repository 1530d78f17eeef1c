"""The user's own columns, as columns of the table of inputs."""

import re
from functools import partial

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.results.columns import RunColumn, columns
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.metadata import MetadataView

# Put before a name that is also one of ours.
_PREFIX = "source_"
# The arguments of `np.savez`, the first dimension of a Zarr export, and columns of other lists.
_ALSO_OURS = ("file", "allow_pickle", "sample", "reason", "file_name", "exclude", "dismiss", "case")
_MOST_CHARACTERS = 60


def user_columns(run: StoredRun) -> dict[str, RunColumn]:
    """Declare the run's further columns, under names that clash with no other in any export."""
    if not run.key(MetadataView.stage):
        return {}
    stage, ours, declared = MetadataView.of(run), columns().values(), dict[str, RunColumn]()
    taken = {name for each in ours for name in (each.name, each.array_name, each.dimension)}
    taken.update(_ALSO_OURS)
    split = re.compile("|".join(rf"{each.prefix}_(\d+|x|y)" for each in ours if each.prefix))
    for number, (own, kind) in enumerate(zip(stage.names, stage.kinds, strict=True)):
        is_ours = (key := array_name_of(own).casefold()) in taken or split.fullmatch(key)
        name = _PREFIX + own if is_ours else own
        if array_name_of(name).casefold() in taken:
            name = f"{_PREFIX}{number + 1}_{own}"
        taken.add(array_name_of(name).casefold())
        declared[name] = RunColumn(
            name,
            "text" if kind == "text" else "number",
            name,
            "From the user's own table",
            needs=None,
            layouts=("findings", "samples", "export"),
            read=partial(_values, number),
        )
    return declared


def array_name_of(name: str) -> str:
    """Return what a user's column is called in .npz and Zarr files, where a name is a path."""
    return re.sub(r"[^\w -]", "_", name[:_MOST_CHARACTERS]).strip(" _") or "column"


def _values(number: int, run: StoredRun, dims: int | None) -> Array:
    """Whole numbers with gaps are masked, so that 3 is not written as 3.0."""
    stage = MetadataView.of(run)
    cells, kind = stage.cells(number)[run.entries], stage.kinds[number]
    if kind == "text":
        return cells
    is_gap = cells == ""
    if kind == "real":
        return np.where(is_gap, "nan", np.strings.replace(cells, ",", ".")).astype(float)
    numbers = np.where(is_gap, "0", cells).astype(np.int64)
    return np.ma.masked_array(numbers, is_gap) if is_gap.any() else numbers
