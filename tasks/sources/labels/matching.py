"""Which sample a user means by a name in a table of labels or of corrections."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from anlle.tasks.sources.parts import plain_part

NUMBER = re.compile(r"[+-]?\d{1,15}([.,]\d+)?")
# Label Studio puts eight hexadecimal digits before the name of a file that is uploaded to it.
_UPLOADED = re.compile(r"(?:^|/)[0-9a-f]{8}-([^/]+)$")

# For each spelling, the rows of the ids that it fits.
_Spellings = dict[str, list[int]]


class Directory:
    """The ids of the source at `root`, under every name that they may go by.

    Those that were `left_out` are found too, as rows past the last of `ids`. A name that means one
    of them must not fall on its namesake.
    """

    def __init__(
        self, ids: Sequence[str], root: Path | str | None = None, left_out: Iterable[str] = ()
    ) -> None:
        self.ids, self._root, self._all = ids, root, [*ids, *sorted(left_out)]
        self._rows = {id_: row for row, id_ in enumerate(self._all)}
        self._by_folder: dict[tuple[int, ...], _Spellings] = {}
        # An archive is usually named after the folder that it was made from.
        names = (name := Path(root).name, name.partition(".")[0]) if root else ()
        self._root_names = {_plain(name).casefold() for name in names}

    def __contains__(self, id_: str) -> bool:
        return id_ in self._rows

    def find(self, names: Sequence[str]) -> list[list[int]]:
        """Return, for each name, the rows of the ids that it may mean.

        A name may lack its folders or its ending, or have more folders in front.
        """
        found = {name: self._within(name) or self._through_root(name) for name in set(names)}
        if not any(found.values()):
            found |= self._through_former_root(found)
        found = {name: rows or self._as_uploaded(name) for name, rows in found.items()}
        return [found[name] for name in names]

    def find_whole(self, name: str) -> str | None:
        """Return the one id that `name` spells in full, perhaps as a spreadsheet changed it."""
        if name in self._rows:
            return name
        root = f"{_loose(str(self._root))}/" if self._root else ""
        rows = self._whole.get(_loose(name).removeprefix(root), [])
        return self._all[rows[0]] if len(rows) == 1 else None

    def in_folder(self, rows: list[int], folder: str) -> list[int]:
        """Return those of `rows` that lie in a folder of this name, or of the part it names."""
        # Thousands of folders may each hold a `1.png`, so each list of namesakes is sorted once.
        if (key := (*rows[:2], len(rows))) not in self._by_folder:
            self._by_folder[key] = _merged(
                (name, [row])
                for row in rows
                for name in {
                    spelling
                    for each in self._all[row].split("/")[:-1]
                    for spelling in (each.casefold(), plain_part(each))
                    if spelling
                }
            )
        found, name = self._by_folder[key], posixpath.basename(_plain(folder))
        return found.get(name.casefold()) or found.get(plain_part(name), [])

    def folder_of(self, path: Path) -> str:
        """Return the name of the folder within the source that holds this file, if one does."""
        return path.parent.name if self._root and Path(self._root) in path.parent.parents else ""

    @cached_property
    def is_numbered(self) -> bool:
        """Whether the ids are just the row numbers."""
        return all(id_ == str(row) for row, id_ in enumerate(self.ids))

    @cached_property
    def has_files(self) -> bool:
        """Whether the ids are names of files."""
        return any(posixpath.splitext(id_)[1][1:2].isalpha() for id_ in self.ids)

    def _within(self, name: str) -> list[int]:
        if name in self._rows:
            return [self._rows[name]]
        path = _plain(name)
        rows = self._paths.get(path) or self._shortened.get(path.casefold(), [])
        return self._numbers.get(_loose(path), []) if not rows and NUMBER.fullmatch(path) else rows

    def _through_root(self, name: str) -> list[int]:
        for folder, rest in _splits(_plain(name)):
            is_root = posixpath.basename(folder).casefold() in self._root_names
            if is_root and (rows := self._within(rest)):
                return rows
        return []

    def _through_former_root(self, names: Iterable[str]) -> _Spellings:
        """Match paths from before the source was renamed, below the folder that fits the most."""
        below: dict[str, _Spellings] = defaultdict(dict)
        for name in names:
            for folder, rest in _splits(_plain(name)):
                if rest in self._paths:
                    below[folder][name] = self._paths[rest]
        leaders = Counter({folder: len(found) for folder, found in below.items()}).most_common(2)
        if not leaders or (len(leaders) == 2 and leaders[0][1] == leaders[1][1]):
            return {}
        return below[leaders[0][0]]

    def _as_uploaded(self, name: str) -> list[int]:
        uploaded = _UPLOADED.search(name.replace("\\", "/"))
        return self._within(uploaded[1]) if uploaded else []

    @cached_property
    def _paths(self) -> _Spellings:
        return _merged((_plain(id_), [row]) for id_, row in self._rows.items())

    @cached_property
    def _whole(self) -> _Spellings:
        return _merged((_loose(path), rows) for path, rows in self._paths.items())

    @cached_property
    def _shortened(self) -> _Spellings:
        """Each path in any case, less any of its leading folders, with or without its ending."""
        return _merged(
            (name, rows)
            for path, rows in self._paths.items()
            for tail in (path.casefold(), *(rest for _, rest in _splits(path.casefold())))
            for name in {tail, posixpath.splitext(tail)[0]}
        )

    @cached_property
    def _numbers(self) -> _Spellings:
        """The shortened paths that are numbers, by their values."""
        numbers = filter(NUMBER.fullmatch, self._shortened)
        return _merged((_loose(name), self._shortened[name]) for name in numbers)


def _merged(pairs: Iterable[tuple[str, list[int]]]) -> _Spellings:
    spellings: _Spellings = defaultdict(list)
    for name, rows in pairs:
        spellings[name] += rows
    return dict(spellings)


def _plain(name: str) -> str:
    """Return a path in one Unicode form, with forward slashes and without a leading `./`."""
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _loose(name: str) -> str:
    """Return a spelling that `Cat` shares with `cat`, and `007` with `7` and `7.0`."""
    name = _plain(name).strip().casefold()
    return repr(float(name.replace(",", "."))) if NUMBER.fullmatch(name) else name


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """Yield `a/b/c` as (`a`, `b/c`), then (`a/b`, `c`)."""
    at = -1
    while (at := path.find("/", at + 1)) >= 0:
        yield path[:at], path[at + 1 :]
