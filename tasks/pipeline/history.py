"""What a run takes over from earlier runs of the same name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from anlle.configs.schema import Config
from anlle.store.groups import Group
from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.graph import Step

# Runs that differ in one of these give different embeddings, which nobody expects to match.
_EMBEDDING_SECTIONS = ("features", "split", "neighbors", "weights", "embedding")


@dataclass(frozen=True)
class History:
    store: Store
    config: Config

    @cached_property
    def last(self) -> RunRecord | None:
        """The last finished run."""
        return self.store.runs.latest(self.config.name)

    @cached_property
    def predecessor(self) -> RunRecord | None:
        """The last finished run with the same embedding settings, of whatever samples."""
        return next(self._agreeing_in(_EMBEDDING_SECTIONS), None)

    def result(self, step: Step) -> Group | None:
        """The step's earlier result, if it is whole."""
        record = self.predecessor or self.last
        return self._whole(step, record.stage_keys.get((step.name, step.fold)) if record else None)

    def embedding_anchor(self, step: Step, keys: Mapping[Step, str]) -> str | None:
        """The key of the result that the `align` step is to be laid onto."""
        return self._anchor(self.predecessor, step, Step("project", step.fold), keys)

    def map_anchor(self, step: Step, keys: Mapping[Step, str]) -> str | None:
        """The key of the map to continue. Only other features make another map."""
        records = self._agreeing_in(["features"])
        laid_out = (r for r in records if r.metrics.get("map", {}).get("method") == "neighbors")
        return self._anchor(next(laid_out, None), step, Step("convex"), keys)

    def _anchor(
        self, record: RunRecord | None, step: Step, basis: Step, keys: Mapping[Step, str]
    ) -> str | None:
        if record is None:
            return None
        own = next(s for s in record.stages if Step(s.name, s.fold) == step)
        if record.stage_keys[basis.name, basis.fold] == keys[basis]:
            # Nothing moved, so this is the earlier step over again, with its key.
            if own.aligned_to is None or self._whole(step, own.key):
                return own.aligned_to
            return own.aligned_to if self._whole(step, own.aligned_to) else None
        return next((key for key in (own.key, own.aligned_to) if self._whole(step, key)), None)

    def _agreeing_in(self, sections: Sequence[str]) -> Iterator[RunRecord]:
        """This name's finished runs that have the same settings there, newest first."""
        wanted = _settings(self.config.model_dump(mode="json"), sections)
        for record in self.store.runs:
            is_own = (record.state, record.name) == ("finished", self.config.name)
            if is_own and _settings(record.config, sections) == wanted:
                yield record

    def _whole(self, step: Step, key: str | None) -> Group | None:
        group = self.store.stage(step.name, key) if key else None
        return None if group is None or group.damage() else group


def _settings(config: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    # Through the schema, so that a record from before a setting existed has its default.
    sections = {name: Config.model_fields[name].default for name in names}
    return {name: each.model_dump(mode="json") | config[name] for name, each in sections.items()}
