"""How the inputs of a run differ from those of an earlier one."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.pipeline.history import settings_in
from anlle.tasks.results.changes import Changes, changes_between
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.description import label_origin
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView

# Cleaning a collection by its findings removes a tenth or so, which is no cause for alarm.
_MASS_SHARE = 0.2
# Fewer inputs than this are a few deletions, unless they are most of the collection.
_MANY = 10
# These decide whether a run goes on, or where it looks, and not what it makes of a file.
_NOT_READING = ("path", "max_missing", "max_unreadable", "corrections", "keep_pixels")


@dataclass(frozen=True)
class Comparison:
    """Two runs, which need a whole `ingest` and `catalog`, and no later stage.

    `is_auto` says that anlle, and not the user, chose the later run's model.
    """

    then: StoredRun
    now: StoredRun
    is_auto: bool

    @cached_property
    def changes(self) -> Changes:
        """The changes since then. Inputs that the user has excluded do not count as removed."""
        now = CatalogView.of(self.now)
        changes, excluded = changes_between(CatalogView.of(self.then), now), now.excluded
        return replace(changes, removed=[id_ for id_ in changes.removed if id_ not in excluded])

    @property
    def n_before(self) -> int:
        return len(CatalogView.of(self.then).ids)

    @cached_property
    def overwritten(self) -> list[str]:
        """The inputs that got other content, unless it is the reading that has changed."""
        then, now = IngestView.of(self.then), IngestView.of(self.now)
        is_read_alike = self.has_same_reading_settings and then.family == now.family
        if not is_read_alike or self.is_other_collection or self.reading_change:
            return []
        return self.changes.changed

    @property
    def lost(self) -> list[str]:
        """The inputs whose content is gone, be it with their file or from under their name."""
        return [*self.changes.removed, *self.overwritten]

    @property
    def lost_share(self) -> float:
        return len(self.lost) / self.n_before

    @cached_property
    def is_mass_loss(self) -> bool:
        """Whether so much is gone that a disk may be missing, or a download has gone wrong.

        A whole folder, or the targets of many links, count however small their share.
        """
        if len(self.lost) < _MANY:
            return self.lost_share > 0.5
        removed = self.changes.removed
        unreadable = set(CatalogView.of(self.now).skipped_ids[:].tolist()).intersection(removed)
        return self.lost_share >= _MASS_SHARE or len(unreadable) >= _MANY or bool(self.folder)

    @cached_property
    def folder(self) -> str | None:
        """The largest folder that held many of the removed inputs, and now holds none at all."""
        left = {each for id_ in CatalogView.of(self.now).ids[:].tolist() for each in _folders(id_)}
        lost = Counter(each for id_ in self.changes.removed for each in _folders(id_))
        emptied = (name for name, n in lost.most_common() if n >= _MANY and name not in left)
        return next(emptied, None)

    @cached_property
    def is_other_collection(self) -> bool:
        """Whether the source is another one, and not the same one at a new path."""
        if self.then.record.source == self.now.record.source:
            return False
        then, now = IngestView.of(self.then).hashes, IngestView.of(self.now).hashes
        return bool((lookup(now, then) < 0).mean() >= _MASS_SHARE)

    @property
    def has_same_reading_settings(self) -> bool:
        then, now = self.then.record.config, self.now.record.config
        return _reading(then) == _reading(now) and (self.is_auto or not self._only_one_has_a_model)

    @property
    def _only_one_has_a_model(self) -> bool:
        return self.then.record.has_model != self.now.record.has_model

    @cached_property
    def reading_change(self) -> tuple[str, list[str]] | None:
        """What is now read otherwise, in a clause, and the inputs that it concerns."""
        was, told = self.then.record.read_as, self.now.record.read_as
        then, now = CatalogView.of(self.then), CatalogView.of(self.now)
        if self.is_other_collection:
            return None
        if self._only_one_has_a_model:
            kinds = [
                "a model" if run.record.has_model else "their pixels"
                for run in (self.then, self.now)
            ]
            clause = (
                f"The images are now compared by {kinds[1]}, and no longer by {kinds[0]}, so the "
                "map and the findings are new. To go back, set features.model = "
                f"{self.then.record.model!r}"
            )
            return clause, []
        if then.key == now.key:
            return None
        changes = self.changes
        forms = [_form(IngestView.of(run)) for run in (self.then, self.now)]
        if forms[0] != forms[1]:
            clause = f"The samples are now read as {forms[1]}, and no longer as {forms[0]}"
            if len(IngestView.of(self.now).shape) > 1:
                clause += ". Image files go by the majority: set source.size and source.color"
                clause += " to fix the reading"
            return clause, changes.changed
        if differing := sorted(set(then.columns) ^ set(now.columns)):
            clause = f"The features now come from other columns, such as {differing[0]!r}"
            return clause, changes.changed
        origins = [each and label_origin(each["summary"]) for each in (was, told)]
        if origins[0] != origins[1] and origins[0] and changes.relabelled:
            clause = f"The labels came from {origins[0]}, and now from {origins[1] or 'nowhere'}"
            return clause, changes.relabelled
        return None


def _folders(id_: str) -> list[str]:
    """The folders that lead to an input, outermost first."""
    names = id_.split("/")
    return ["/".join(names[:depth]) for depth in range(1, len(names))]


def _form(ingest: IngestView) -> str:
    return f"{' x '.join(map(str, ingest.shape))} values of {ingest.family.partition('-')[0]}"


def _reading(config: dict[str, Any]) -> dict[str, Any]:
    source = settings_in(config, ["source"])["source"]
    return {key: value for key, value in source.items() if key not in _NOT_READING}
