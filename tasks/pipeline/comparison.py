"""How the inputs of a run differ from those of an earlier one."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.pipeline.history import reading_in
from anlle.tasks.pipeline.loss import MASS_SHARE, Loss
from anlle.tasks.results.changes import changes_between
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.description import label_origin
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView


@dataclass(frozen=True)
class Comparison:
    """Two runs, which need a whole `ingest` and `catalog`, and no later stage.

    `is_auto` says that anlle, and not the user, chose the later run's model.
    """

    then: StoredRun
    now: StoredRun
    is_auto: bool

    @cached_property
    def loss(self) -> Loss:
        then, now = CatalogView.of(self.then), CatalogView.of(self.now)
        is_read_alike = (
            self.has_same_reading_settings
            and IngestView.of(self.then).family == IngestView.of(self.now).family
            and not (self.is_other_collection or self.reading_change)
        )
        return Loss(self.then.record.run, then, now, is_read_alike)

    @cached_property
    def is_other_collection(self) -> bool:
        """Whether the source is another one, and not the same one at a new path."""
        if self.then.record.source == self.now.record.source:
            return False
        then, now = IngestView.of(self.then).hashes, IngestView.of(self.now).hashes
        return bool((lookup(now, then) < 0).mean() >= MASS_SHARE)

    @property
    def has_same_reading_settings(self) -> bool:
        then, now = self.then.record.config, self.now.record.config
        return reading_in(then) == reading_in(now) and (
            self.is_auto or not self._only_one_has_a_model
        )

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
        changes = cache(partial(changes_between, then, now))
        forms = [_form(IngestView.of(run)) for run in (self.then, self.now)]
        if forms[0] != forms[1]:
            clause = f"The samples are now read as {forms[1]}, and no longer as {forms[0]}"
            if len(IngestView.of(self.now).shape) > 1:
                clause += ". Image files go by the majority: set source.size and source.color"
                clause += " to fix the reading"
            return clause, changes().changed
        if differing := sorted(set(then.columns) ^ set(now.columns)):
            clause = f"The features now come from other columns, such as {differing[0]!r}"
            return clause, changes().changed
        origins = [each and label_origin(each["summary"]) for each in (was, told)]
        if origins[0] != origins[1] and origins[0] and changes().relabelled:
            clause = f"The labels came from {origins[0]}, and now from {origins[1] or 'nowhere'}"
            return clause, changes().relabelled
        return None


def _form(ingest: IngestView) -> str:
    return f"{' x '.join(map(str, ingest.shape))} values of {ingest.family.partition('-')[0]}"
