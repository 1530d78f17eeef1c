"""The deployments of `anlle serve`: one for each preset and for each of the user's configs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, cast

from anlle.configs.loading import PRESETS, load_config
from anlle.configs.schedule import Schedule
from anlle.lle_ops.errors import InputError

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment


@dataclass(frozen=True)
class Deployment:
    """A config that is served as `anlle-flow/<name>`.

    Each run reads `config` anew, so only a new schedule needs a restart.
    """

    name: str
    config: str
    schedule: Schedule = field(default_factory=Schedule)

    def for_prefect(self, store: Path) -> "RunnerDeployment":
        from prefect import schedules
        from prefect.types.entrypoint import EntrypointType

        from anlle.flows.flow import anlle_flow

        when, timetable = self.schedule, []
        if when.cron:
            timetable = [schedules.Cron(when.cron, timezone=when.zone, active=True)]
        elif when.interval:
            timetable = [schedules.Interval(when.interval, timezone=when.zone, active=True)]
        # No concurrency limit: after a crash its slot stays taken for minutes, or for good.
        return cast(
            "RunnerDeployment",
            anlle_flow.to_deployment(
                self.name,
                parameters={"config": self.config, "overrides": {}, "store": str(store)},
                schedules=timetable,
                # The default is a path from the current folder, which an installed wheel lacks.
                entrypoint_type=EntrypointType.MODULE_PATH,
            ),
        )


def deployments_for(configs: Iterable[str]) -> list[Deployment]:
    """Check `configs`, and list them before the presets. One with a preset's name replaces it."""
    named: dict[str, Deployment] = {}
    for config in configs:
        settings = load_config(config)
        source = config if config in PRESETS else str(Path(config).expanduser().resolve())
        first = named.setdefault(
            settings.name, Deployment(settings.name, source, settings.schedule)
        )
        if first.config != source:
            raise InputError(
                f"{first.config} and {source} are both named {first.name!r}. "
                "Give one another `name`."
            )
    return [*named.values(), *(Deployment(name, name) for name in PRESETS if name not in named)]
