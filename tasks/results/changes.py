"""What happened to a collection between two runs, judged by content."""

from collections import defaultdict
from dataclasses import dataclass, field, fields

from anlle.tasks.stages.catalog import CatalogView


@dataclass(frozen=True)
class Changes:
    """Ids; `renamed` maps the new to the old. A renamed input may be relabelled too."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    relabelled: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        return {each.name: len(getattr(self, each.name)) for each in fields(self)}


def changes_between(old_catalog: CatalogView, new_catalog: CatalogView) -> Changes:
    changes = Changes()
    if old_catalog.key == new_catalog.key:
        return changes
    old, new = _inputs(old_catalog), _inputs(new_catalog)
    # Content that is no longer under its old id may turn up under another.
    vacated = defaultdict(list)
    for id_, (content, _) in reversed(old.items()):
        if id_ not in new or new[id_][0] != content:
            vacated[content].append(id_)
    for id_, (content, label) in new.items():
        if id_ in old and old[id_][0] == content:
            was = id_
        elif vacated[content]:
            changes.renamed[id_] = was = vacated[content].pop()
        else:
            (changes.changed if id_ in old else changes.added).append(id_)
            continue
        if old[was][1] != label:
            changes.relabelled.append(id_)
    # An id whose content moved on was not changed: it was given to a newcomer.
    moved = set(changes.renamed.values())
    changes.added.extend(id_ for id_ in changes.changed if id_ in moved)
    changes.changed[:] = [id_ for id_ in changes.changed if id_ not in moved]
    lost = {id_ for ids in vacated.values() for id_ in ids}.difference(changes.changed)
    changes.removed.extend(id_ for id_ in old if id_ in lost)
    return changes


def _inputs(catalog: CatalogView) -> dict[str, tuple[bytes, str]]:
    described = zip(catalog.hashes.tolist(), catalog.labels[:].tolist(), strict=True)
    return dict(zip(catalog.ids[:].tolist(), described, strict=True))
