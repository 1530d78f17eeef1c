"""`source.exclude`: patterns of the ids to leave out."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cached_property

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.tasks.sources.base import Scan


@dataclass
class Exclusion:
    """Judges ids one by one, and remembers those that it has `left_out`."""

    settings: schema.Source
    left_out: set[str] = field(default_factory=set)
    _used: set[str] = field(default_factory=set)

    def keeps(self, id_: str) -> bool:
        if matching := [pattern for pattern, matches in self._patterns.items() if matches(id_)]:
            self.left_out.add(id_)
            self._used.update(matching)
        return not matching

    def require_some(self, n_kept: int) -> None:
        if self.left_out and not n_kept:
            raise InputError(
                f"source.exclude leaves out every one of the {counted(len(self.left_out), 'input')}"
                f", such as {min(self.left_out)}. Make {', '.join(sorted(self._used))} narrower."
            )

    def told_in(self, scan: Scan) -> Scan:
        """Return `scan` with a count of what was left out, and a warning of any idle pattern."""
        for pattern in (each for each in self._patterns if each not in self._used):
            scan = scan.warning(
                f"The pattern {pattern!r} of source.exclude matches nothing. Ids look like "
                f"{scan.ids[0]!r}."
            )
        note = f"{counted(len(self.left_out), 'input')} left out (source.exclude)"
        return scan.noting(note) if self.left_out else scan

    @cached_property
    def _patterns(self) -> dict[str, Callable[[str], bool]]:
        return {each: _matcher(each, self.settings.path) for each in self.settings.exclude or ()}


def without_excluded(scan: Scan, source: schema.Source) -> Scan:
    """Return the scan of an array or a table, less the rows that `source.exclude` names."""
    if not source.exclude:
        return scan
    exclusion = Exclusion(source)
    kept = np.array(list(map(exclusion.keeps, scan.ids.tolist())))
    exclusion.require_some(kept.sum())
    return exclusion.told_in(scan.subset(kept))


def _matcher(pattern: str, root: object) -> Callable[[str], bool]:
    """A pattern with a slash is for the whole id, or a folder. One without is for any one name."""
    plain = pattern.replace("\\", "/").removeprefix(f"{root}/").rstrip("/")
    is_name = "/" not in plain
    plain = plain.removeprefix("./").lstrip("/")
    shapes = {plain, plain.removeprefix("**/").replace("/**/", "/")}
    globs = [translate(each + below) for each in shapes for below in ("", "/*")]
    # A name such as `scan [1].png` also stands for itself.
    matches = re.compile("|".join([*globs, rf"{re.escape(plain)}(?:/|\Z)"]), re.IGNORECASE).match
    return lambda id_: any(map(matches, id_.split("/") if is_name else [id_]))
