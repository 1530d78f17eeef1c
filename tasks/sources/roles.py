"""The parts and the groups of a source's inputs, from whichever columns its reader found."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.tasks.sources import columns
from anlle.tasks.sources.base import TEXT, Scan
from anlle.tasks.sources.categories import categories
from anlle.tasks.sources.parts import part_in, plain_part


def with_roles(scan: Scan, source: schema.Source) -> Scan:
    """Return `scan` with its parts and groups. Each is None if no input has one."""
    # The folders that seemed to be parts are none if a table or a pattern makes them the classes.
    if scan.parts is not None and ((scan.parts == "") | (scan.parts == scan.labels)).all():
        scan = replace(scan, parts=None)
    if name := _part_column(scan, source.part_column):
        scan = _with_parts(scan, name, is_chosen=source.part_column is not None)
    if source.group_column is not None:
        name = _named(scan, source.group_column, "source.group_column")
        groups = categories(scan.user_columns[name], name)
        scan = _with_groups(scan, groups, f"column {name!r} (source.group_column)")
        scan = _without(scan, name) if columns.fold(name) == "group" else scan
    elif source.group_pattern is not None:
        groups = by_pattern(scan.ids, source.group_pattern, "group")
        scan = _with_groups(scan, groups, "the ids (source.group_pattern)")
    filled = {name: cells for name, cells in scan.user_columns.items() if (cells != "").any()}
    return replace(scan, user_columns=filled)


def by_pattern(ids: Array, pattern: str, role: str) -> Array:
    """Return the first group of the pattern's match in each id, or empty text for no match."""
    names, search = ids.tolist(), re.compile(pattern).search
    found = [(match[1] or "") if (match := search(id_)) else "" for id_ in names]
    if names and not any(found):
        raise InputError(
            f"source.{role}_pattern ({pattern}) matches no id. Ids look like {names[0]!r}: the "
            f"pattern is sought anywhere in them, and what its first brackets match is the {role}."
        )
    return np.array(found, TEXT)


def _named(scan: Scan, wanted: str, key: str) -> str:
    if not (names := list(scan.user_columns)):
        raise InputError(
            f"{key} is {wanted!r}, but the source has no columns besides its ids and labels. "
            "Give a table that has it as source.metadata."
        )
    name = names[columns.column(names, wanted, key)]
    if (scan.user_columns[name] == "").all():
        raise InputError(f"The column {name!r}, which {key} names, is empty. Fill it.")
    return name


def _part_column(scan: Scan, wanted: str | None) -> str | None:
    """The column `wanted`, or else one with a usual name whose values are mostly names of parts."""
    if wanted is not None:
        return _named(scan, wanted, "source.part_column")
    names = list(scan.user_columns)
    usual = [names[at] for at in columns.called(names, columns.PART_NAMES)]
    found = [name for name in usual if _holds_parts(scan.user_columns[name])]
    for other in found[1:]:
        if _differ(scan.user_columns[found[0]], scan.user_columns[other]).any():
            raise InputError(
                f"The columns {found[0]!r} and {other!r} both hold parts, and they differ. "
                "Choose one with source.part_column."
            )
    return next(iter(found), None)


def _holds_parts(values: Array) -> bool:
    sizes = Counter(filter(None, values.tolist()))
    return 2 * sum(size for name, size in sizes.items() if part_in(name)) > sizes.total()


def _differ(parts: Array, others: Array) -> Array:
    """For each input, whether two lists of parts give it different ones."""
    plain = {name: plain_part(name) or name for name in {*parts.tolist(), *others.tolist()}}
    pairs = zip(parts.tolist(), others.tolist(), strict=True)
    return np.array([bool(one and other) and plain[one] != plain[other] for one, other in pairs])


def _with_parts(scan: Scan, name: str, *, is_chosen: bool) -> Scan:
    parts = categories(scan.user_columns[name], name)
    if (in_two := np.strings.find(parts, columns.SEVERAL) >= 0).any():
        raise InputError(
            f"The column {name!r} puts {scan.ids[at := in_two.argmax()]} in several parts: "
            f"{parts[at]}. Keep one of its rows."
        )
    if scan.parts is not None:
        if not (differs := _differ(parts, scan.parts)).any():
            parts = np.where(scan.parts == "", parts, scan.parts)
        elif is_chosen:
            parts = np.where(parts == "", scan.parts, parts)
            scan = replace(scan, other_parts={})
        else:
            return scan.warning(
                f"The column {name!r} puts {counted(differs.sum(), 'input')} in another part than "
                f"the folders do, such as {scan.ids[differs.argmax()]}. The folders count. For "
                f"the column, set source.part_column = {name!r}."
            )
    told = replace(scan.read_as, parts=f"column {name!r} (source.part_column)")
    return _without(replace(scan, parts=parts, read_as=told), name)


def _with_groups(scan: Scan, groups: Array, origin: str) -> Scan:
    return replace(scan, groups=groups, read_as=replace(scan.read_as, groups=origin))


def _without(scan: Scan, used: str) -> Scan:
    rest = {name: cells for name, cells in scan.user_columns.items() if name != used}
    return replace(scan, user_columns=rest)
