"""The stage graph. The run loop, the flow, `plan`, `gc` and `inspect` all derive from it."""

from collections.abc import Iterable, Iterator

from anlle.configs.schema import Config, Target
from anlle.tasks.stages import (
    align,
    arrivals,
    catalog,
    convex,
    copies,
    distances,
    eigen,
    evaluate,
    features,
    findings,
    ingest,
    map_accuracy,
    matrix,
    metadata,
    neighbors,
    photometry,
    project,
    quality,
    sheet,
    split,
    suggest,
    weights,
)
from anlle.tasks.stages import map as map_
from anlle.tasks.stages.stage import Facts, Stage

# Where the inputs allow it, stages run in this order. The findings come first, because the
# eigensolver is the slowest stage of a large run, and the likeliest to fail.
STAGES = {
    module.STAGE.name: module.STAGE
    for module in (
        *(ingest, catalog, metadata, split, features, distances),
        *(copies, convex, arrivals, photometry, suggest, findings),
        *(sheet, map_, map_accuracy),
        *(neighbors, weights, matrix, eigen, project, align, quality, evaluate),
    )
}
# Every run starts by listing its source, whatever it is for.
LISTING = (ingest.STAGE, catalog.STAGE)
# The stages that `update.policy = "place"` keeps from an earlier run.
FIT = (distances.STAGE, neighbors.STAGE, weights.STAGE, matrix.STAGE, eigen.STAGE)
# A run has a target's results if it has these stages. Later releases may add others to the target.
TARGETS: dict[Target, tuple[str, ...]] = {
    "embedding": (align.STAGE.name, quality.STAGE.name, evaluate.STAGE.name),
    "map": (map_.STAGE.name,),
    "findings": (arrivals.STAGE.name, findings.STAGE.name),
}


def wanted_by(config: Config) -> list[Stage]:
    """The stages of the config's targets."""
    return [stage for stage in STAGES.values() if stage.target in config.stages.targets]


def in_running_order(wanted: Iterable[Stage], facts: Facts) -> Iterator[Stage]:
    """The `wanted` stages and all that they need, each after its inputs.

    What a stage reads may follow from a result, as the map reads the embedding only of a sheet. So
    the caller runs each stage, and adds it to the `facts`, before it asks for the next.
    """
    seen: set[str] = set()

    def visit(stage: Stage) -> Iterator[Stage]:
        while waiting := set(stage.needs(facts)) - seen:
            yield from visit(next(STAGES[name] for name in STAGES if name in waiting))
        if stage.name not in seen:
            seen.add(stage.name)
            yield stage

    # Every export has the user's columns, whatever the run is for.
    for stage in (*LISTING, metadata.STAGE, *wanted):
        yield from visit(stage)
