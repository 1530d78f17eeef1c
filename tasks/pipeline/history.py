"""Which earlier run a run follows, and which earlier results its stages are offered.

A run reports what has changed since the `last` one: the newest finished run of its name that wrote
to the same output. It continues the results of the `previous` one. That is the same run, unless
earlier runs are held because inputs went missing or settings were tried out: then it is whichever
has most nearly its samples, and among those one with its settings. A stage that is not in that run
looks further back.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from anlle.configs.schema import PIXELS, Config, Source
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.store.records import Hold, RunRecord, StageOutcome
from anlle.store.store import Store
from anlle.tasks.graph import LISTING
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.recipe import Step
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS

# These decide whether a run goes on, or where it looks, and not what it makes of a file.
_NOT_READING = ("path", "max_missing", "max_unreadable", "corrections", "keep_pixels")


@dataclass
class History:
    """The earlier runs of a config's name.

    Once the source has been read, `hashes` gives the content of this run's inputs, and `decided` is
    the config as the run records it.
    """

    store: Store
    config: Config
    hashes: Callable[[], Array]
    decided: Mapping[str, Any] = field(default_factory=dict)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    @cached_property
    def newest(self) -> RunRecord | None:
        """The last finished run of this name. The holds are in its record."""
        return self.store.runs.latest(self.config.name)

    @cached_property
    def holds(self) -> list[Hold]:
        return self.newest.holds_at(self.now) if self.newest else []

    @cached_property
    def candidates(self) -> list[RunRecord]:
        """The newest run and those that it holds, newest first, if their inputs are on record."""
        held = {hold.run for hold in self.holds}
        records = [self.newest] if self.newest else []
        records += [record for record in self._finished if record.run in held] if held else []
        return [each for each in records if self.is_listed(each)]

    @cached_property
    def last(self) -> RunRecord | None:
        """The run whose inputs should still be there, and whose alerts this one carries on.

        A trial in between, with another output or another reading, does not take its place.
        """
        source = str(self.config.source.path or self.config.source.dataset)

        def likeness(record: RunRecord) -> tuple[bool, bool, bool]:
            is_read_alike = reading_in(record.config) == reading_in(self.decided)
            return record.source == source, self._has_our_output(record), is_read_alike

        return max(self.candidates, key=likeness, default=self.newest)

    @cached_property
    def previous(self) -> RunRecord | None:
        """The run whose results this one continues."""
        if not self.holds:
            return self.newest
        now = np.unique(self.hashes())

        def likeness(record: RunRecord) -> tuple[bool, float, bool]:
            then = IngestView.at(self.store, record.stage_keys[IngestView.stage, None]).hashes
            shared = int((lookup(then, now) >= 0).sum())
            return (
                self._has_our_output(record) and shared > 0,
                shared / (len(then) + len(now) - shared),
                self._agrees(record, EMBEDDING_SECTIONS),
            )

        return max(self.candidates, key=likeness, default=self.newest)

    def earlier(self, step: Step, alike: Sequence[str]) -> Iterator[tuple[RunRecord, StageOutcome]]:
        """The runs that have this step and are `alike` in these sections, from `previous` back."""
        for record in self._backwards():
            for outcome in record.stages:
                if Step(outcome.name, outcome.fold) == step and self._agrees(record, alike):
                    yield record, outcome

    def is_whole(self, stage: str, key: str | None) -> bool:
        return key is not None and not self.store.stage(stage, key).damage()

    def is_listed(self, record: RunRecord) -> bool:
        """Whether the store still says which inputs that run had."""
        keys = record.stage_keys
        return all(self.is_whole(each.name, keys.get((each.name, None))) for each in LISTING)

    def _backwards(self) -> Iterator[RunRecord]:
        if self.previous:
            yield self.previous
            yield from self._finished

    @cached_property
    def _finished(self) -> list[RunRecord]:
        own = ("finished", self.config.name)
        return [record for record in self.store.runs if (record.state, record.name) == own]

    def _has_our_output(self, record: RunRecord) -> bool:
        return bool(record.output == self.decided["output"]["dir"])

    def _agrees(self, record: RunRecord, sections: Sequence[str]) -> bool:
        return settings_in(record.config, sections) == settings_in(self.decided, sections)


def settings_in(config: Mapping[str, Any], sections: Sequence[str]) -> dict[str, Any]:
    """These sections of a recorded config, with the default of each setting that it lacks."""
    defaults = Config.model_construct(source=Source.model_construct())
    settings = {
        name: getattr(defaults, name).model_dump(mode="json") | config.get(name, {})
        for name in sections
    }
    if features := settings.get("features"):
        features["model"] = features["model"] or PIXELS
        del features["device"]  # Where a vector is made does not change it.
    return settings


def reading_in(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a recorded config that decide what is made of a file."""
    source = settings_in(config, ["source"])["source"]
    return {key: value for key, value in source.items() if key not in _NOT_READING}
