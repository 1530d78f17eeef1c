"""What a run takes over from earlier runs of the same name."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from anlle.configs.schema import Config
from anlle.store.groups import Group
from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.graph import Step

# Runs that differ in one of these draw different maps, which nobody expects to match.
_MAP_SECTIONS = ("features", "split", "neighbors", "weights", "embedding")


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
        """The last finished run that drew the same map, of whatever samples."""
        wanted = _map_settings(self.config.model_dump(mode="json"))
        finished = (r for r in self.store.runs if r.state == "finished")
        own = (record for record in finished if record.name == self.config.name)
        return next((record for record in own if _map_settings(record.config) == wanted), None)

    def result(self, step: Step) -> Group | None:
        """The step's earlier result, if it is whole."""
        record = self.predecessor or self.last
        return self._whole(step, record.stage_keys.get((step.name, step.fold)) if record else None)

    def anchor(self, step: Step, keys: Mapping[Step, str]) -> str | None:
        """The key of the map that the `align` step is to be laid onto."""
        if self.predecessor is None:
            return None
        earlier = self.predecessor.stage_keys
        own = next(s for s in self.predecessor.stages if Step(s.name, s.fold) == step)
        if earlier["project", step.fold] == keys[Step("project", step.fold)]:
            # Nothing moved, so this is the earlier step over again, with its key.
            if own.aligned_to is None or self._whole(step, own.key):
                return own.aligned_to
            return own.aligned_to if self._whole(step, own.aligned_to) else None
        return next((key for key in (own.key, own.aligned_to) if self._whole(step, key)), None)

    def _whole(self, step: Step, key: str | None) -> Group | None:
        group = self.store.stage(step.name, key) if key else None
        return None if group is None or group.damage() else group


def _map_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    # Through the schema, so that a record from before a setting existed has its default.
    sections = {name: Config.model_fields[name].default for name in _MAP_SECTIONS}
    return {name: each.model_dump(mode="json") | config[name] for name, each in sections.items()}
