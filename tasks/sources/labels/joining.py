"""Which row of a user's table is about which input."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import TEXT
from anlle.tasks.sources.labels.id_column import IdColumn, counts_rows, id_column
from anlle.tasks.sources.labels.matching import Directory
from anlle.tasks.sources.labels.table import LabelTable, names_files

_MOST_TITLE_ROWS = 20


@dataclass(frozen=True)
class Join:
    """`meant` has, for each row of the table, the positions in `ids` that the row may mean.

    `key` is the column that names the inputs. It is None if the rows are taken in order.
    """

    table: LabelTable
    ids: Sequence[str]
    key: int | None
    meant: list[list[int]]
    left_out: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls,
        table: LabelTable,
        directory: Directory,
        label: int | None,
        wanted: str | None,
        *,
        ordered: bool = False,
    ) -> Self:
        """Join by the column `wanted`, or else by the one that names the inputs.

        Only where the user chose the inputs' order, as in an array, may the table lack such a one.
        """
        key, ids = id_column(table, label, wanted, directory), directory.ids
        if key and ordered and wanted is None and _matches_by_chance(table, key, label):
            key = None
        if key is None:
            if not ordered:
                raise InputError(
                    f"{table.path} does not say which file each label is for. Add a column called "
                    "'file'."
                )
            table, meant = _in_order(table, len(ids))
            return cls(table, ids, None, meant)
        name, cells = table.names[key.index], table.columns[key.index]
        counts_from_one = directory.is_numbered and [0] not in key.meant
        if counts_from_one and Directory(cells).find_whole(str(len(ids))):
            raise InputError(
                f"{table.path} numbers the samples up to {len(ids)}, but rows count from 0 to "
                f"{len(ids) - 1}. Subtract 1 from its column {name!r}."
            )
        if not key.n_matched:
            raise InputError(
                f"No row of {table.path} names exactly one sample: its column {name!r} holds "
                f"{cells[-1]!r}, and ids look like {ids[0] if ids else ''!r}. "
                "Correct the names, or choose their column with source.id_column."
            )
        return cls(table, ids, key.index, key.meant, key.left_out)

    @property
    def matched_by(self) -> str:
        """The clause of `Read as` that names the table's column of ids."""
        file = self.table.path.name
        if self.key is None:
            return f"rows of {file} taken in order (source.id_column)"
        column = repr(name) if (name := self.table.names[self.key]) else self.key + 1
        return f"rows of {file} matched by column {column} (source.id_column)"

    def labels(self, column: int) -> Array:
        """Return a label for each id, or empty text. Two for one input are an error."""
        table, labels, given_in = self.table, [""] * len(self.ids), dict[int, int]()
        for row, inputs in enumerate(self.meant):
            if len(inputs) != 1 or not (value := columns.as_label(table.columns[column][row])):
                continue
            first = given_in.setdefault(at := inputs[0], row)
            if first != row and labels[at] != value:
                raise InputError(
                    f"{table.path} labels {self.ids[at]} as {labels[at]!r} in "
                    f"{table.locate(first)} and as {value!r} in {table.locate(row)}. Keep one."
                )
            labels[at] = value
        return np.array(labels, TEXT)

    def further_columns(self, label: int | None = None) -> dict[str, Array]:
        """Return the columns besides the ids, the labels and any row index, by input."""
        table = self.table
        rows = np.array([row for row, each in enumerate(self.meant) if len(each) == 1], int)
        inputs = np.array([self.meant[row][0] for row in rows.tolist()], int)
        is_shared, rows_of = np.bincount(inputs)[inputs] > 1, defaultdict(list)
        for row, at in zip(rows[is_shared].tolist(), inputs[is_shared].tolist(), strict=True):
            rows_of[at].append(row)
        found: dict[str, Array] = {}
        for index, (name, cells) in enumerate(zip(table.names, table.columns, strict=True)):
            if index in (self.key, label) or _is_row_index(name, cells):
                continue
            found[columns.unused_name(name, found)] = values = np.full(len(self.ids), "", TEXT)
            values[inputs] = np.array(cells, TEXT)[rows]
            for at, own in rows_of.items():
                values[at] = columns.SEVERAL.join(
                    dict.fromkeys(filter(None, (cells[r] for r in own)))
                )
        return found

    def unused_rows(self) -> list[str]:
        """Return a sentence on the rows that name no input, and one on those that name several.

        Rows about the inputs that were left out on purpose are no fault.
        """
        if self.key is None:
            return []
        table, meant, names, sentences = self.table, self.meant, self.table.paths(self.key), []
        unmatched = [row for row, each in enumerate(meant) if not (each or row in self.left_out)]
        if unmatched:
            sentences.append(
                f"{table.path.name} has {counted(len(unmatched), 'row')} matching no sample, "
                f"such as {names[unmatched[0]]!r} in {table.locate(unmatched[0])}."
            )
        if ambiguous := [row for row, inputs in enumerate(meant) if len(inputs) > 1]:
            row = ambiguous[0]
            one, other = (self.ids[at] for at in meant[row][:2])
            sentences.append(
                f"{table.path.name} has {counted(len(ambiguous), 'row')} matching several samples, "
                f"and so not used: {names[row]!r} in {table.locate(row)} could be {one} or "
                f"{other}. Give the whole path."
            )
        return sentences


def with_own_header(table: LabelTable, directory: Directory) -> LabelTable:
    """Return the table under a header in the user's own words, if it starts with one.

    That is a row which names no input, not even a missing file, above one that does.
    """
    if table.has_header or len(table.names) < 2:
        return table
    rows = list(zip(*(cells[:_MOST_TITLE_ROWS] for cells in table.columns), strict=True))
    for row, cells in enumerate(rows):
        is_data = cells[0].isdigit() or names_files(rows[row : row + 2])
        if is_data or any(directory.find([cell for cell in cells if cell])):
            names = rows[row - 1] if row else ()
            recur = (each.count(name) > 1 for name, each in zip(names, table.columns, strict=False))
            return table.headed_by(row - 1) if any(names) and not any(recur) else table
    return table


def _is_row_index(name: str, cells: list[str]) -> bool:
    folded = columns.fold(name)
    is_unnamed = not folded or folded.startswith("unnamed:") or name.startswith("__")
    return is_unnamed or (folded in columns.INDEX_NAMES and counts_rows(cells))


def _matches_by_chance(table: LabelTable, key: IdColumn, label: int | None) -> bool:
    """Whether `key` is a column such as ages, of which some happen to be row numbers."""
    usual = columns.called(table.names, (*columns.ID_NAMES, *columns.INDEX_NAMES))
    is_pair = label is None and len(table.names) == 2 and not table.has_header
    return not (usual or is_pair) and key.n_matched < len(table.numbers) - 1


def _in_order(table: LabelTable, n_inputs: int) -> tuple[LabelTable, list[list[int]]]:
    """Return the table and its rows' `meant`, where each row is about the next input."""
    is_new = any(cells[0] not in cells[1:] for cells in table.columns)
    if not table.has_header and len(table.numbers) == n_inputs + 1 and is_new:
        table = table.headed_by(0)
    numbers = table.numbers
    if len(table.names) == 1 and len(numbers) < n_inputs == numbers[-1] - numbers[0] + 1:
        # In a single column, a missing value is a blank line.
        return table, [[number - numbers[0]] for number in numbers]
    if len(numbers) != n_inputs:
        raise InputError(
            f"{table.path} has {len(numbers):,} rows for {n_inputs:,} samples. Give one for "
            "each, or add a column called 'id' that says which sample each is for."
        )
    return table, [[row] for row in range(n_inputs)]
