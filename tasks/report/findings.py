"""The samples that deserve a look."""

from dataclasses import dataclass

from anlle.tasks.results.cases import KINDS, TITLES, Case, Cases
from anlle.tasks.results.run import Run

_MOST_CASES = 12


@dataclass(frozen=True)
class Gallery:
    """The first `cases` of a kind, which `total` inputs have."""

    title: str
    cases: list[Case]
    total: int


def galleries_of(run: Run) -> list[Gallery]:
    cases = Cases(run)
    return [
        Gallery(TITLES[kind], cases.of_kind(kind, _MOST_CASES), len(cases.worst_first(kind)))
        for kind in KINDS
    ]
