"""Which column of a label table says what sample each row is about.

Where files are named by number, any column of small numbers matches some of them by accident. So
the column that matches the most samples need not be the right one.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from anlle.tasks.sources import columns
from anlle.tasks.sources.base import AmbiguousError
from anlle.tasks.sources.labels.matching import NUMBER, Directory
from anlle.tasks.sources.labels.table import LabelTable
from anlle.tasks.sources.parts import part_in

_COUNT = re.compile(r"(0|[1-9]\d{0,14})(\.0)?")
_FRACTION = re.compile(r"[.,]\d*[1-9]")
_FILE_NAME = re.compile(r"([^/\\]+)\.[A-Za-z]\w{1,3}(\?.*)?$")
_JUDGED_CELLS = 1000
_UNNAMED = ("", *columns.INDEX_NAMES)


@dataclass(frozen=True)
class IdColumn:
    """A column's index and, for each of its cells, the samples that the cell may mean."""

    index: int
    meant: list[list[int]]
    n_matched: int
    # The rows that may mean an input which was left out on purpose.
    left_out: frozenset[int]

    @classmethod
    def of(cls, table: LabelTable, index: int, directory: Directory) -> "IdColumn":
        meant = _told_apart(directory.find(table.paths(index)), table, directory)
        matched = {each[0] for each in meant if len(each) == 1}
        left_out = {
            row for row, each in enumerate(meant) if each and each[-1] >= len(directory.ids)
        }
        for row in left_out:
            meant[row] = [at for at in meant[row] if at < len(directory.ids)]
            matched.update(meant[row] if len(meant[row]) == 1 else ())
        return cls(index, meant, len(matched), frozenset(left_out))


def id_column(
    table: LabelTable, label: int | None, wanted: str | None, directory: Directory
) -> IdColumn | None:
    """Return the column `wanted`, or else the one that names the samples.

    Text wins over numbers, and then the header decides. Two columns that this leaves level must
    name the same samples. If no column matches a sample, the likeliest is returned all the same.
    """
    if wanted is not None:
        index = columns.column(table.names, wanted, "source.id_column")
        return None if index == label else IdColumn.of(table, index, directory)
    usual = columns.called(table.names, (*columns.ID_NAMES, *columns.INDEX_NAMES))
    if not usual and len(table.names) == 1:
        return None
    indices = [at for at in dict.fromkeys([*usual, *range(len(table.names))]) if at != label]
    ranks = {index: _rank(table, index, directory) for index in indices}
    found: list[IdColumn] = []
    most_possible = min(len(table.numbers), len(directory.ids))
    for rank in sorted(set(ranks.values()), reverse=True):
        found += [IdColumn.of(table, at, directory) for at in indices if ranks[at] == rank]
        # Matching is slow, and the columns of lower ranks could no longer win.
        if any(_could_be_ids(table, each, most_possible) for each in found):
            break
    if not (most := max((each.n_matched for each in found), default=0)):
        return min(found, key=lambda each: indices.index(each.index), default=None)

    found = [each for each in found if _could_be_ids(table, each, most)]
    level = [each for each in found if ranks[each.index] == ranks[found[0].index]]
    chosen = max(level, key=lambda each: each.n_matched)
    # Of just two columns with nothing else to go by, the first has the ids and the second labels.
    if label is not None or len(table.names) > 2:
        for other in level:
            _require_agreement(table, chosen, other, directory)
    if directory.has_files and is_counter(table.columns[chosen.index]):
        for index in indices:
            _require_no_file_names(table, chosen.index, index)
    return chosen


def is_counter(cells: list[str]) -> bool:
    """Whether a column could count rows, even if they were shuffled or some were removed."""
    if not _mostly(_COUNT.fullmatch, cells):
        return False
    numbers = {float(cell) for cell in cells if _COUNT.fullmatch(cell)}
    return max(numbers) - min(numbers) < 10 * len(numbers)


def counts_rows(cells: list[str]) -> bool:
    """Whether a column gives each row a number of its own, and so cannot hold classes."""
    return is_counter(cells) and len(set(cells)) == len(cells)


def holds_file_names(cells: list[str]) -> bool:
    return _mostly(_FILE_NAME.search, cells)


def _told_apart(meant: list[list[int]], table: LabelTable, directory: Directory) -> list[list[int]]:
    """Return `meant`, with namesakes such as `train/7.png` and `test/7.png` told apart.

    A row may name its part or folder. So may the table, by where it lies or by its own name.
    """
    for at in columns.called(table.names, (*columns.PART_NAMES, "folder", "directory", "dir")):
        meant = [
            (len(inputs) > 1 and directory.in_folder(inputs, folder)) or inputs
            for inputs, folder in zip(meant, table.columns[at], strict=True)
        ]
    namesakes = next((inputs for inputs in meant if len(inputs) > 1), [])
    for folder in (directory.folder_of(table.path), part_in(table.path.stem)):
        if len(directory.in_folder(namesakes, folder)) == 1:
            return [directory.in_folder(inputs, folder) for inputs in meant]
    return meant


def _mostly(matches: Callable[[str], object], cells: list[str]) -> bool:
    sample = cells[:: 1 + len(cells) // _JUDGED_CELLS]
    return 2 * sum(1 for cell in sample if matches(cell)) > len(sample)


def _could_be_ids(table: LabelTable, column: IdColumn, most: int) -> bool:
    """Whether a column matches enough samples, given the `most` that any column matches.

    Ages or widths match some numbered files too, but they repeat and so miss many.
    """
    cells = table.columns[column.index]
    is_usual = columns.fold(table.names[column.index]) in columns.ID_NAMES
    is_likely = is_usual or len(set(cells)) == len(cells) or holds_file_names(cells)
    return column.n_matched >= (0.5 if is_likely else 0.9) * most


def _rank(table: LabelTable, index: int, directory: Directory) -> tuple[bool, bool, int]:
    """Return a key that is higher for a likelier column of ids.

    Text ranks above whole numbers, and those above fractions. The header breaks a tie.
    """
    name, cells = columns.fold(table.names[index]), table.columns[index]
    if name in columns.FILE_NAMES:
        header = 2
    elif name in columns.ID_NAMES and (directory.is_numbered or not is_counter(cells)):
        header = 1
    else:
        header = -1 if name in _UNNAMED and not directory.is_numbered else 0
    filled = [cell for cell in cells if cell]
    is_text = not _mostly(NUMBER.fullmatch, filled)
    return is_text, is_text or not _mostly(_FRACTION.search, filled), header


def _require_agreement(
    table: LabelTable, one: IdColumn, other: IdColumn, directory: Directory
) -> None:
    for row, (first, second) in enumerate(zip(one.meant, other.meant, strict=True)):
        if len(first) == len(second) == 1 and first != second:
            raise AmbiguousError(
                f"Cannot tell which column of {table.path} names the samples: in "
                f"{table.locate(row)}, {table.names[one.index]!r} means {directory.ids[first[0]]} "
                f"and {table.names[other.index]!r} means {directory.ids[second[0]]}. Choose one "
                "with source.id_column."
            )


def _require_no_file_names(table: LabelTable, counter: int, index: int) -> None:
    """Refuse a counter beside file names that match too few samples, unless both say the same."""
    is_called_so = columns.fold(table.names[index]) in columns.FILE_NAMES
    if not (is_called_so or holds_file_names(table.columns[index])):
        return
    for row, (number, cell) in enumerate(
        zip(table.columns[counter], table.columns[index], strict=True)
    ):
        stem = name[1] if (name := _FILE_NAME.search(cell)) else cell
        if cell and stem.lstrip("0") != number.lstrip("0"):
            raise AmbiguousError(
                f"Cannot tell which column of {table.path} names the samples: "
                f"{table.names[counter]!r} may only count the rows, and the file names in "
                f"{table.names[index]!r}, such as {cell!r} in {table.locate(row)}, match few "
                "samples or none. Correct those names, or choose a column with source.id_column."
            )
