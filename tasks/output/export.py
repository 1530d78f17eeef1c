"""Writing a run's results, or those of new samples, to a file."""

import csv
import logging
from collections.abc import Callable, Iterator, Mapping
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, slices
from anlle.store.files import replacing
from anlle.store.locations import Location
from anlle.tasks.display.text import as_spreadsheet_text
from anlle.tasks.output.safe_paths import ZARR, on_disk
from anlle.tasks.results.columns import columns
from anlle.tasks.results.dataset import Dataset
from anlle.tasks.results.run import Run
from anlle.tasks.results.table import Table, array_name, flat, unmasked

if TYPE_CHECKING:
    from anlle.tasks.results.new_samples import Embedded

# Arrays with a row for each input. In CSV and Parquet, a matrix becomes several columns.
Columns = Mapping[str, Rows]

# Values in memory at once. CSV makes a Python object of each.
_CSV_BLOCK, _PARQUET_BLOCK = 1 << 18, 1 << 23
# NumPy pads each text to the longest, so one essay among many rows would fill the disk.
_LONGEST_TEXT, _MOST_CHARACTERS = 250, 1 << 26

logger = logging.getLogger(__name__)


def export_run(
    run: Run, path: Location, dims: int | None = None, *, features: bool = False
) -> None:
    if path.suffix.lower() == ZARR:
        from anlle.tasks.output.zarr_export import write_zarr

        write_zarr(on_disk(path), Dataset.of(run, dims, features=features))
    else:
        write_table(path, Table(run, dims).export(features=features))


def export_new_samples(placed: "Embedded", path: Path) -> None:
    """After its own columns come those of a run's export that it has, in the same order."""
    table = placed.columns
    for name in columns():
        if (values := getattr(placed, name, None)) is not None:
            table.setdefault(name, values)
    write_table(path, table)


def write_table(path: Location, table: Columns) -> None:
    """In the format that the name's ending says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        WRITERS[path.suffix.lower()](draft, table)


def _blocks(table: Columns, n_values: int) -> Iterator[dict[str, Array]]:
    """The table as plain columns, in runs of rows that hold about `n_values` each."""
    width = sum(prod(rows.shape[1:]) for rows in table.values())
    n_rows = next(iter(table.values())).shape[0]
    # A table without rows still has its columns.
    for span in list(slices(n_rows, n_values // width)) or [slice(0)]:
        yield flat(table, span)


def _write_npz(path: Path, table: Columns) -> None:
    too_long = [name for name in table if name not in columns() and _is_too_long(table[name])]
    for name in too_long:
        logger.warning("The texts of %r are too long for .npz. Export them as .parquet.", name)
    # NumPy would pickle variable-width strings.
    arrays = {
        array_name(name): rows[:] if rows.shape[1:] else np.array(unmasked(rows)[:].tolist())
        for name, rows in table.items()
        if name not in too_long
    }
    # The embedding comes first, for programs that take an archive's first array.
    first = {name: arrays[name] for name in arrays.keys() & {"embedding"}}
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **first | arrays)


def _is_too_long(values: Rows) -> bool:
    longest = int(np.strings.str_len(values[:]).max(initial=0)) if values.dtype.kind == "T" else 0
    return longest > _LONGEST_TEXT and longest * values.shape[0] > _MOST_CHARACTERS


def _write_csv(path: Path, table: Columns) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for number, block in enumerate(_blocks(table, _CSV_BLOCK)):
            if number == 0:
                writer.writerow(map(as_spreadsheet_text, block))
            writer.writerows(zip(*map(_csv_cells, block.values()), strict=True))


def _csv_cells(values: Array) -> list[object]:
    """A missing number is an empty cell."""
    if values.dtype.kind in "TU":
        return [as_spreadsheet_text(text) for text in values.tolist()]
    return list(np.where(np.ma.filled(np.isnan(values), True), "", values.astype(object)))


def _write_parquet(path: Path, table: Columns) -> None:
    import pyarrow
    from pyarrow import parquet

    batches = (
        pyarrow.record_batch(
            {
                name: pyarrow.array(each.tolist(), "string") if each.dtype.kind in "TU" else each
                for name, each in b.items()
            }
        )
        for b in _blocks(table, _PARQUET_BLOCK)
    )
    first = next(batches)
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)


WRITERS: dict[str, Callable[[Path, Columns], None]] = {
    ".npz": _write_npz,
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}
