"""What `anlle serve` offers: a deployment for each preset and for each of the user's configs."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, cast

from anlle.configs.loading import PRESETS, load_config
from anlle.lle_ops.errors import InputError

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment


def configs_by_name(configs: Iterable[str]) -> dict[str, str]:
    """Check `configs`, and list them before the presets. One with a preset's name replaces it."""
    named: dict[str, str] = {}
    for config in configs:
        name = load_config(config).name
        source = config if config in PRESETS else str(Path(config).expanduser().resolve())
        if named.setdefault(name, source) != source:
            raise InputError(
                f"{named[name]} and {source} are both named {name!r}. Give one another `name`."
            )
    return named | {preset: preset for preset in PRESETS if preset not in named}


def deployment(name: str, config: str, store: Path) -> "RunnerDeployment":
    """`anlle-flow/<name>`. Each run reads `config` anew, so an edit needs no restart."""
    from prefect.types.entrypoint import EntrypointType

    from anlle.flows.flow import anlle_flow

    return cast(
        "RunnerDeployment",
        anlle_flow.to_deployment(
            name,
            parameters={"config": config, "overrides": {}, "store": str(store)},
            # The default is a file's path from the current folder, which an installed wheel lacks.
            entrypoint_type=EntrypointType.MODULE_PATH,
        ),
    )
