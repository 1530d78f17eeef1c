"""A table in JSON or JSON Lines, in any of the shapes that programs usually write."""

import json
from pathlib import Path
from typing import Any

from anlle.lle_ops.errors import InputError
from anlle.tasks.sources.columns import fold

Record = dict[str, Any]

JSON_ENDINGS = (".json", ".jsonl", ".ndjson")


def read_records(path: Path, words: set[str]) -> list[Record]:
    """Return a dictionary for each row. `words` are folded names that columns may have."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        # Programs write a record on each line under either ending.
        if path.suffix.lower() == ".json" and "Extra data" not in str(error):
            raise InputError(f"{path} is not valid JSON: {error}.") from None
        return _line_by_line(text, path)
    is_one_line = path.suffix.lower() != ".json" and isinstance(document, dict)
    return _records([document] if is_one_line else document, path, words)


def _line_by_line(text: str, path: Path) -> list[Record]:
    records = []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            records += [{**json.loads(line)}] if line.strip() else []
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"In {path}, line {number} is no JSON object. Mend it.") from None
    return records


def _records(document: Any, path: Path, words: set[str]) -> list[Record]:
    match document:
        case [{"annotations": list(), "data": dict()}, *_]:
            raise InputError(
                f"{path} is Label Studio's full export. Export the project as CSV or JSON-MIN, "
                "which have the labels in a column."
            )
        case list() if all(isinstance(row, dict) for row in document):
            return document
        case list():
            rows = (row if isinstance(row, list) else [row] for row in document)
            return [{str(at): cell for at, cell in enumerate(row, start=1)} for row in rows]
        case {"columns": list(names), "data": list(rows)}:
            return [dict(zip(map(str, names), row, strict=False)) for row in rows]
        case {"images": list(), "annotations": list()}:
            raise InputError(
                f"{path} holds annotations in COCO's format, and anlle takes one label an image. "
                "Leave it out: the images and their parts are read without it."
            )
        case dict():
            return _from_mapping(document, path, words)
    raise InputError(f"{path} holds no table. Write a list with an object for each input.")


def _from_mapping(document: Record, path: Path, words: set[str]) -> list[Record]:
    """Its keys are the name of one list of rows, or the names of columns, or else the ids."""
    nested = {name: each for name, each in document.items() if isinstance(each, list | dict)}
    tables = [
        each
        for each in nested.values()
        if isinstance(each, list) and each and isinstance(each[0], list | dict)
    ]
    if len(tables) == 1:
        return _records(tables[0], path, words)
    if len(nested) < len(document) or not words & set(map(fold, document)):
        return [
            {"": id_} | each if isinstance(each, dict) else {"id": id_, "label": each}
            for id_, each in document.items()
        ]
    rows: dict[object, Record] = {}
    for name, cells in nested.items():
        for key, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            rows.setdefault(key, {"": key} if isinstance(cells, dict) else {})[name] = cell
    return list(rows.values())
