"""WebDataset's labels: `0001.cls` or `0001.json` describes the image `0001.png`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from anlle.configs import schema
from anlle.tasks.sources.base import ReadAs, UnreadableError
from anlle.tasks.sources.columns import LABEL_NAMES, as_label, called, fold
from anlle.tasks.sources.images.files import File, Files, Report
from anlle.tasks.sources.images.listing import Listing
from anlle.tasks.sources.images.naming import is_image, is_part_list

_MOST_BYTES = 1 << 24
_MOST_OFFERED = 10
# Beside an image, `y` is a position.
_USUAL_FIELDS = ("cls", *(name for name in LABEL_NAMES if name != "y"))


class Sidecars:
    """The files of a tar, less those that may hold labels, which are noted in passing.

    `source.label_column` is the ending or the JSON field that holds them.
    """

    def __init__(self, path: Path, files: Files, settings: schema.Source) -> None:
        self._path, self._files, self._are_used = path, files, settings.has_own_labels
        self._wanted = wanted = settings.label_column
        self._fields = _USUAL_FIELDS if wanted is None else (fold(wanted),)
        self._ending = (wanted or "cls").lower().lstrip(".")
        self._plain: dict[str, str] = {}
        self._by_field: defaultdict[str, dict[str, str]] = defaultdict(dict)
        self._offered: set[str] = set()

    def walk(self, report: Report) -> Iterator[File]:
        for file in self._files.walk(report):
            key, _, ending = file.id.rpartition(".")
            ending = ending.lower()
            if not self._are_used or is_image(file.id) or is_part_list(file.id):
                yield file
            elif ending == "json":
                self._meet_json(key, _content(file))
            elif ending == self._ending:
                self._plain[key] = as_label(_content(file))
            else:
                self._offered |= {ending} & {"cls"}
                yield file

    def listing(self, ids: list[str]) -> Listing:
        told = "the files' paths"
        if any(labels := _labels(ids, self._plain)):
            return Listing(
                ids, labels, ReadAs(told, f".{self._ending} files (source.label_column)")
            )
        names = list(self._by_field)
        for name in (names[at] for at in called(names, self._fields)):
            if any(labels := _labels(ids, self._by_field[name])):
                origin = f"the field {name!r} of .json files (source.label_column)"
                return Listing(ids, labels, ReadAs(told, origin), guessed=self._wanted is None)
        if not self._offered:
            return Listing(ids, labels, ReadAs(told))
        choice = f"source.label_column can be {', '.join(map(repr, sorted(self._offered)))}"
        if self._wanted is None:
            return Listing(ids, labels, ReadAs(told, notes=(f"for labels from .json, {choice}",)))
        warning = f"No image in {self._path.name} has a label under {self._wanted!r}: {choice}."
        return Listing(ids, labels, ReadAs(told), warnings=[warning])

    def _meet_json(self, key: str, content: bytes) -> None:
        try:
            record = json.loads(content)
        except (ValueError, RecursionError):
            return
        if not isinstance(record, dict):
            return
        names = [name for name, value in record.items() if not isinstance(value, list | dict)]
        self._offered.update(names[: max(_MOST_OFFERED - len(self._offered), 0)])
        for at in called(names, self._fields):
            self._by_field[names[at]][key] = as_label(record[names[at]])


def _content(file: File) -> bytes:
    """A label file's bytes; none if it is unreadable or huge, and its image then has no label."""
    try:
        content = file.read()
    except UnreadableError:
        return b""
    return content if len(content) <= _MOST_BYTES else b""


def _key(id_: str) -> str:
    """The id up to its name's first dot, so that `7.left.png` and `7.right.png` share `7.cls`."""
    folder, slash, name = id_.rpartition("/")
    return folder + slash + name.partition(".")[0]


def _labels(ids: list[str], by_key: dict[str, str]) -> list[str]:
    def label(id_: str) -> str:
        keys = (id_.rpartition(".")[0], _key(id_), id_)
        return next((by_key[key] for key in keys if key in by_key), "")

    return list(map(label, ids)) if by_key else [""] * len(ids)
