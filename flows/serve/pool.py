"""`anlle deploy`: deployments for the workers of a Prefect work pool."""

from dataclasses import replace

from prefect.client.schemas.filters import WorkPoolFilter

from anlle.configs.loading import PRESETS, load_config
from anlle.flows.serve.deployments import Deployment, deployments_for, registering
from anlle.flows.server.connection import configured_server, connected
from anlle.lle_ops.errors import InputError, unknown


def deploy(configs: list[str], pool: str, store: str) -> list[Deployment]:
    """Register `configs` on an existing work pool of the configured server."""
    deployments = [_self_contained(each) for each in deployments_for(configs, presets=False)]
    if not (url := configured_server()):
        raise InputError(
            "`anlle deploy` needs the Prefect server that has the work pool. Give its address in "
            "PREFECT_API_URL, prefect.toml or your Prefect profile. `anlle serve` needs neither."
        )
    with connected(url), registering() as client:
        named = WorkPoolFilter.model_validate({"name": {"any_": [pool]}})
        if not client.read_work_pools(work_pool_filter=named):
            problem = unknown("work pool", pool, (each.name for each in client.read_work_pools()))
            raise InputError(f"{problem} `prefect work-pool create` makes a new one.")
        for deployment in deployments:
            deployment.for_prefect(store, pool).apply()
    return deployments


def _self_contained(deployment: Deployment) -> Deployment:
    """`deployment` with the settings in place of their file, which a worker may not have."""
    if deployment.config in PRESETS:
        return deployment
    settings = load_config(deployment.config)
    # Defaults are left out: a run would take them as given, and warn of those that have no effect.
    return replace(deployment, config=settings.model_dump_json(exclude_unset=True))
