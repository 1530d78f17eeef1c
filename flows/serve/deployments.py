"""The deployments of the presets and of the user's configs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from httpx import HTTPError
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.deployments.runner import DeploymentApplyError, RunnerDeployment
from prefect.types.entrypoint import EntrypointType

from anlle.configs.loading import PRESETS, load_config
from anlle.configs.schedule import Schedule
from anlle.flows.flow import anlle_flow
from anlle.flows.serve.timetable import timetable
from anlle.flows.server.connection import reason_for
from anlle.lle_ops.errors import AnlleError, InputError


@dataclass(frozen=True)
class Deployment:
    """`anlle-flow/<name>`: the flow with its `config` parameter set, and a schedule."""

    name: str
    config: str
    schedule: Schedule = field(default_factory=Schedule)

    def for_prefect(
        self, store: str, pool: str | None = None, tag: str | None = None
    ) -> RunnerDeployment:
        deployment = anlle_flow.to_deployment(
            self.name,
            parameters={"config": self.config, "overrides": {}, "store": str(store)},
            schedules=timetable(self.schedule),
            paused=False,
            tags=[tag] if tag else [],
            # The store's lock would do for taking turns, but a worker starts a process for every
            # tick that has piled up. Our own runner takes one run at a time.
            concurrency_limit=1 if pool else None,
            # The default is a path from the current folder, which an installed wheel lacks.
            entrypoint_type=EntrypointType.MODULE_PATH,
            # The default sends the address of this folder's git remote, with any token in it.
            version_type=cast(Any, "prefect:simple"),
        )
        assert isinstance(deployment, RunnerDeployment)  # In async code it would be a coroutine.
        # Also when it is None, which takes the deployment off the pool that it was on.
        deployment.work_pool_name, deployment.work_queue_name = pool, None
        return deployment


def deployments_for(configs: Iterable[str], *, presets: bool = True) -> list[Deployment]:
    """Check `configs`, and list them before the presets. One with a preset's name replaces it."""
    named: dict[str, Deployment] = {}
    for config in configs:
        settings = load_config(config)
        is_path = config not in PRESETS and "://" not in config
        source = str(Path(config).expanduser().resolve()) if is_path else config
        first = named.setdefault(
            settings.name, Deployment(settings.name, source, settings.schedule)
        )
        if first.config != source:
            raise InputError(
                f"{first.config} and {source} are both named {first.name!r}. "
                "Give one another `name`."
            )
    others = [Deployment(name, name) for name in PRESETS if presets and name not in named]
    return [*named.values(), *others]


@contextmanager
def registering() -> Iterator[SyncPrefectClient]:
    """A client, within whose block the server's refusal of a deployment becomes one message."""
    try:
        with get_client(sync_client=True) as client:
            yield client
    except (DeploymentApplyError, HTTPError) as error:
        raise AnlleError(
            f"The Prefect server did not take a deployment: {reason_for(error).rstrip('.')}. If it "
            "limits their number, name fewer configs, and give `anlle serve` --no-presets."
        ) from None
