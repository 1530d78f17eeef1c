"""What a run takes over from earlier runs of the same name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from anlle.configs.schema import Config, Source
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.store.groups import Group
from anlle.store.records import Hold, RunRecord
from anlle.store.store import Store
from anlle.tasks.graph import Settings, Step
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.matching import MATCHED_BY
from anlle.tasks.stages.view import View

# Runs that differ in one of these give different embeddings, which nobody expects to match.
EMBEDDING_SECTIONS = ("features", "split", "neighbors", "weights", "embedding")


@dataclass(frozen=True)
class History:
    """`hashes` gives the content of this run's inputs, once the source has been read."""

    store: Store
    config: Config
    hashes: Callable[[], Array]

    @cached_property
    def newest(self) -> RunRecord | None:
        """The last finished run."""
        return self.store.runs.latest(self.config.name)

    @cached_property
    def holds(self) -> list[Hold]:
        return self.newest.holds_in_force if self.newest else []

    @cached_property
    def candidates(self) -> list[RunRecord]:
        """The newest run and those that it holds, newest first, if their inputs are on record."""
        held = {hold.run for hold in self.holds}
        records = [self.newest] if self.newest else []
        records += [record for record in self.store.runs if record.run in held] if held else []
        listings = Step(IngestView.stage), Step(CatalogView.stage)
        return [each for each in records if all(self._of(each, step) for step in listings)]

    @cached_property
    def last(self) -> RunRecord | None:
        """The run that this one goes on from: the newest, unless a held one's inputs are back."""
        if not self.holds:
            return self.newest
        now = np.unique(self.hashes())

        def likeness(record: RunRecord) -> float:
            then = IngestView.at(self.store, record.stage_keys[IngestView.stage, None]).hashes
            shared = int((lookup(then, now) >= 0).sum())
            return shared / (len(then) + len(now) - shared)

        return max(self.candidates, key=likeness, default=self.newest)

    @cached_property
    def predecessor(self) -> RunRecord | None:
        """The last finished run with the same embedding settings, of whatever samples."""
        return next(self._agreeing_in(EMBEDDING_SECTIONS), None)

    def result(self, step: Step) -> Group | None:
        """The step's earlier result, if it is whole."""
        return self._of(self.predecessor or self.last, step)

    def newest_catalog(self) -> Group | None:
        """What a run's `changes` are counted from."""
        return self._of(self.newest, Step(CatalogView.stage))

    def embedding_anchor(self, step: Step, keys: Mapping[Step, str]) -> Settings:
        """The settings that say what the `align` step is to be laid onto."""
        return self._anchor(self.predecessor, step, Step("project", step.fold), keys)

    def map_anchor(self, step: Step, keys: Mapping[Step, str]) -> Settings:
        """Those that name the map to continue. Only other features make another map."""
        records = self._agreeing_in(["features"])
        laid_out = (r for r in records if r.metrics.get("map", {}).get("method") == "neighbors")
        return self._anchor(next(laid_out, None), step, Step("convex"), keys)

    def _anchor(
        self, record: RunRecord | None, step: Step, basis: Step, keys: Mapping[Step, str]
    ) -> Settings:
        if record is None:
            return {}
        own = next(s for s in record.stages if Step(s.name, s.fold) == step)
        whole = self._whole(step, own.key)
        if whole and record.stage_keys[basis.name, basis.fold] == keys[basis]:
            # Nothing moved, so this is the earlier step over again, with its key.
            settings = View(self.store, whole).settings
            return {name: settings[name] for name in ("aligned_to", MATCHED_BY) if name in settings}
        if whole:
            return {"aligned_to": own.key} | self._matching(record, keys)
        return {"aligned_to": own.aligned_to} if self._whole(step, own.aligned_to) else {}

    def _matching(self, record: RunRecord, keys: Mapping[Step, str]) -> Settings:
        """Ids must stand in for hashes if one source was then read otherwise than now."""
        listings = Step(IngestView.stage), Step(CatalogView.stage)
        ingest, catalog = (self._of(record, step) for step in listings)
        now, source = self._whole(listings[0], keys[listings[0]]), self.config.source
        if not (ingest and catalog and now) or record.source != str(source.path):
            return {}
        families = {IngestView(self.store, each).family for each in (ingest, now)}
        levels = record.config["source"].get("range")
        is_alike = len(families) == 1 and (levels and tuple(levels)) == source.range
        return {} if is_alike else {MATCHED_BY: [catalog.key, keys[listings[1]]]}

    def _agreeing_in(self, sections: Sequence[str]) -> Iterator[RunRecord]:
        """This name's finished runs that have the same settings there, from `last` backwards."""
        wanted = settings_in(self.config.model_dump(mode="json"), sections)
        for record in chain([self.last] if self.last else [], self.store.runs):
            is_own = (record.state, record.name) == ("finished", self.config.name)
            if is_own and settings_in(record.config, sections) == wanted:
                yield record

    def _of(self, record: RunRecord | None, step: Step) -> Group | None:
        return self._whole(step, record.stage_keys.get((step.name, step.fold)) if record else None)

    def _whole(self, step: Step, key: str | None) -> Group | None:
        group = self.store.stage(step.name, key) if key else None
        return None if group is None or group.damage() else group


def settings_in(config: Mapping[str, Any], sections: Sequence[str]) -> dict[str, Any]:
    """Through the schema, so that a record from before a setting existed has its default."""
    defaults = Config.model_construct(source=Source.model_construct())
    settings = {
        name: getattr(defaults, name).model_dump(mode="json") | config.get(name, {})
        for name in sections
    }
    settings.get("features", {}).pop("device", None)  # Where a vector is made does not change it.
    return settings
