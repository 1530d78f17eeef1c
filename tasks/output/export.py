"""Writing coordinates to a file."""

import csv
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.store.files import replacing
from anlle.tasks.results.run import Run

Columns = Mapping[str, Array]

_ARRAY_NAMES = {"id": "ids", "label": "labels"}
_FORMULA = re.compile(r"(?![+-]?\d*\.?\d+\Z)[=+\-@\t\r]")


def export_run(run: Run, path: Path, dims: int | None = None) -> None:
    columns = {
        "id": run.ids,
        "label": run.labels,
        "predicted": run.predictions(dims),
        "role": run.roles,
    }
    write_table(path, columns, run.embedding(dims))


def write_table(path: Path, columns: Columns, embedding: Array) -> None:
    """One row for each sample, in the format that the name's ending says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        WRITERS[path.suffix.lower()](draft, columns, embedding)


def as_spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def _with_coordinates(columns: Columns, embedding: Array) -> dict[str, Array]:
    return {**columns, **{f"dim_{i}": values for i, values in enumerate(embedding.T, start=1)}}


def _write_npz(path: Path, columns: Columns, embedding: Array) -> None:
    # NumPy would pickle variable-width strings.
    arrays = {
        _ARRAY_NAMES.get(name, name): np.array(values.tolist()) for name, values in columns.items()
    }
    with path.open("wb") as file:
        np.savez(file, embedding=embedding, allow_pickle=False, **arrays)


def _write_csv(path: Path, columns: Columns, embedding: Array) -> None:
    table = _with_coordinates(columns, embedding)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(table)
        for span in slices(len(embedding), 4096):
            cells = (
                map(as_spreadsheet_text, values[span].tolist())
                if values.dtype.kind in "TU"
                else values[span].tolist()
                for values in table.values()
            )
            writer.writerows(zip(*cells, strict=True))


def _write_parquet(path: Path, columns: Columns, embedding: Array) -> None:
    import pyarrow
    from pyarrow import parquet

    table = {
        name: values.tolist() if values.dtype.kind in "TU" else values
        for name, values in _with_coordinates(columns, embedding).items()
    }
    parquet.write_table(pyarrow.table(table), path)


WRITERS: dict[str, Callable[[Path, Columns, Array], None]] = {
    ".npz": _write_npz,
    ".csv": _write_csv,
    ".parquet": _write_parquet,
}
