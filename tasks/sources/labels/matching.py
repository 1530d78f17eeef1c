"""Which sample a user means by a name in a table."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

# Label Studio puts eight hexadecimal digits before the name of a file that is uploaded to it.
_UPLOADED = re.compile(r"(?:^|[/\\])[0-9a-f]{8}-([^/\\]+)$")


class Directory:
    """The ids of a source, under every name that they may go by."""

    def __init__(self, ids: Sequence[str], root: Path | str | None) -> None:
        self.ids = ids
        self._rows = {id_: row for row, id_ in enumerate(ids)}
        # An archive is usually named after the folder that it was made from.
        names = (name := Path(root).name, name.partition(".")[0]) if root else ()
        self._root_names = {_plain(name).casefold() for name in names}

    def find(self, names: Sequence[str]) -> list[list[int]]:
        """For each name, the samples that it may mean."""
        found = [self._within(name) or self._through_root(name) for name in names]
        found = found if any(found) else self._through_former_root(names)
        return [rows or self._as_uploaded(name) for name, rows in zip(names, found, strict=True)]

    @cached_property
    def is_numbered(self) -> bool:
        """Whether the ids are just the row numbers."""
        return all(id_ == str(row) for row, id_ in enumerate(self.ids))

    @cached_property
    def has_files(self) -> bool:
        """Whether the ids are names of files."""
        return any(posixpath.splitext(id_)[1][1:2].isalpha() for id_ in self.ids)

    def _as_uploaded(self, name: str) -> list[int]:
        uploaded = _UPLOADED.search(name)
        return self._shortened.get(_plain(uploaded[1]).casefold(), []) if uploaded else []

    def _within(self, name: str) -> list[int]:
        if name in self._rows:
            return [self._rows[name]]
        path = _plain(name)
        return self._paths.get(path) or self._shortened.get(path.casefold(), [])

    def _through_root(self, name: str) -> list[int]:
        for folder, rest in _splits(_plain(name)):
            is_root = posixpath.basename(folder).casefold() in self._root_names
            if is_root and (rows := self._within(rest)):
                return rows
        return []

    def _through_former_root(self, names: Sequence[str]) -> list[list[int]]:
        """For a table written when the source had another name: one folder stands for it."""
        splits = [dict(_splits(_plain(name))) for name in names]
        votes = Counter(
            folder for split in splits for folder, rest in split.items() if rest in self._paths
        )
        leaders = votes.most_common(2)
        if not leaders or (len(leaders) == 2 and leaders[0][1] == leaders[1][1]):
            return [[] for _ in names]
        return [self._paths.get(split.get(leaders[0][0], ""), []) for split in splits]

    @cached_property
    def _paths(self) -> dict[str, list[int]]:
        paths = defaultdict(list)
        for id_, row in self._rows.items():
            paths[_plain(id_)].append(row)
        return dict(paths)

    @cached_property
    def _shortened(self) -> dict[str, list[int]]:
        """Each path in any case, less any of its leading folders, with or without its ending."""
        shortened: dict[str, list[int]] = defaultdict(list)
        for path, rows in self._paths.items():
            whole = path.casefold()
            for tail in (whole, *(rest for _, rest in _splits(whole))):
                for name in {tail, posixpath.splitext(tail)[0]}:
                    shortened[name] += rows
        return dict(shortened)


def _plain(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """`a/b/c` as (`a`, `b/c`), then (`a/b`, `c`)."""
    return ((path[:at], path[at + 1 :]) for at, letter in enumerate(path) if letter == "/")
