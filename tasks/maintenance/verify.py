"""Checking every file of a store against its checksum."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from anlle.store.files import is_group
from anlle.store.groups import DamagedError, Group
from anlle.store.locations import Location, location
from anlle.store.store import Store
from anlle.tasks.decisions.keeping import ledger_files, read_ledger
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.view import SampleView


@dataclass(frozen=True)
class Damage:
    """A damaged or missing file. `part` is a stage's name, `samples`, `decisions` or `run`."""

    part: str
    path: str
    problem: str


def verify_store(store: Store) -> list[Damage]:
    """All damage to the store. It takes no lock, so it leaves out what `gc` removes meanwhile."""
    found = dict.fromkeys(_suspects(store))
    needed = _needed(store)
    return [damage for damage, home in found if home in needed or home.is_file() or is_group(home)]


def _needed(store: Store) -> set[Location]:
    return {location(stage.path) for record in store.runs for stage in record.stages}


def _suspects(store: Store) -> Iterator[tuple[Damage, Location]]:
    """Each damage, with the path of the record or group in which it was found."""

    def damage_to(part: str, error: DamagedError) -> Damage:
        return Damage(part, str(error.path), error.problem)

    runs = store.runs
    yield from ((damage_to("run", error), error.path) for error in runs.damage())
    if (marked := runs.marked()) not in (None, *runs.ids()) and marked == runs.marked():
        yield Damage("run", str(runs.pointer), "names a run that has no record"), runs.pointer
    for file in ledger_files(store):
        try:
            read_ledger(file)
        except DamagedError as error:
            yield damage_to("decisions", error), file
    broken = set()
    for segment_set in store.segment_sets():
        for segment in segment_set.segments():
            for damage in segment.damage(thorough=True):
                broken.add(segment_set)
                yield damage_to("samples", damage), segment.path
    needed = _needed(store)
    for path in sorted(needed | {group.path for group in store.stages()}, key=str):
        group, name = Group(path), path.parent.name
        if damages := group.damage(thorough=True):
            yield from ((damage_to(name, damage), path) for damage in damages)
        elif name in ("ingest", "features") and path in needed:
            segment_set = store.segment_set(SampleView(store, group).family)
            if segment_set in broken or segment_set.holds(group.hashes).all():
                continue
            with suppress(DamagedError):  # Damaged pictures are named above.
                if name == "ingest" and IngestView(store, group).pictures:
                    continue
            problem = f"lacks samples of {path}: only their source has them"
            yield Damage("samples", str(segment_set.path), problem), path
