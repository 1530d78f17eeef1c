"""Each sample's vector. The vectors lie in the segments of the family that the stage names."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.registry import METRICS
from anlle.store.groups import DamagedError, as_bytes
from anlle.store.segments import SEGMENT_BYTES
from anlle.tasks.features.vectors import (
    device_warnings,
    encoded,
    feature_settings,
    metric_family,
    model_family,
)
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.early_checks import require_feasible
from anlle.tasks.stages.fields import Attribute
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.recipe import Settings
from anlle.tasks.stages.stage import Facts, Stage
from anlle.tasks.stages.view import Inspected, SampleView, Statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A model's batch is for each worker.
_MODEL_BATCH, _METRIC_BATCH = 32, 256
# A killed run loses at most this much of the model's work.
_SEGMENT_SECONDS = 60.0


class FeaturesView(SampleView):
    """`families` leads from the samples' own values to `family`, through a model and a metric."""

    families = Attribute[list[str]]()
    n_features = Attribute[int]()

    def vectors_in_use(self) -> dict[str, Array]:
        return dict.fromkeys(self.families, self.hashes)

    def lacking_vectors(self, *, repair: bool) -> list[DamagedError]:
        lacking = []
        for segment_set in map(self.store.segment_set, self.families[1:]):
            if not repair:
                lacking += segment_set.damage()
                continue
            damage = segment_set.repair()
            if not segment_set.holds_all(self.group):
                lacking += damage or [segment_set.incomplete]
        return lacking

    def statistics(self, run: Inspected) -> Statistics:
        return {"features": self.n_features} | self.value_statistics()

    def plot(self, figure: "Figure", run: Inspected) -> None:
        self.plot_values(figure)


def compute(context: Context) -> Result:
    """Pass the samples through the model, then the metric, storing the vectors of each.

    Trying another metric therefore costs no second pass through the model.
    """
    ingest, settings = context.input(IngestView), context.settings
    hashes, families, reused = ingest.hashes, [ingest.family], False
    if settings:
        require_feasible(context)
    if "features.model" in settings:
        families.append(model_family(families[-1], settings))
        config, batch_rows = context.config, _MODEL_BATCH * context.budget.workers
        if context.spread:  # A job has one of its worker's threads.
            compute = config.compute.model_copy(update={"workers": 1})
            config, batch_rows = config.model_copy(update={"compute": compute}), _MODEL_BATCH
        encode = partial(encoded, config=config, settings=settings, device=config.features.device)
        n_new = _fill(context, hashes, families, encode, batch_rows)
        reused = n_new < len(hashes)
        if n_new:  # Of the machine, so not stored with the result.
            (warnings,) = (context.spread or _in_turn)([partial(device_warnings, config)])
            context.record.warnings += warnings
    if "features.metric" in settings:
        families.append(metric_family(families[-1], settings))
        metric = METRICS.load(settings["features.metric"])
        reused |= _fill(context, hashes, families, metric, _METRIC_BATCH) < len(hashes)
    n_features = context.store.segment_set(families[-1]).rows(as_bytes(hashes[:1])).shape[1]
    return Result(
        {
            FeaturesView.hashes: hashes,
            FeaturesView.family: families[-1],
            FeaturesView.families: families,
            FeaturesView.n_features: n_features,
        },
        updated=reused,
        is_costly="features.model" in settings,
    )


def _fill(
    context: Context,
    wanted: Array,
    families: list[str],
    convert: Callable[[Array], Array],
    batch_rows: int,
) -> int:
    """Add what the last family lacks, from the one before it. Returns how many that were."""
    source, segment_set = map(context.store.segment_set, families[-2:])
    segment_set.repair()
    if not len(hashes := wanted[~segment_set.holds(wanted)]):
        return 0
    samples, memory = source.rows(as_bytes(hashes)), context.budget.job_memory
    waiting: list[tuple[Array, Array]] = []
    done, saved_at = 0, time.monotonic()

    def save() -> None:
        nonlocal saved_at
        if waiting:
            contents = list(map(np.concatenate, zip(*waiting, strict=True)))
            waiting.clear()
            context.store.link_groups(segment_set.add(*contents).path)
            saved_at = time.monotonic()

    size = min(batch_rows, context.budget.memory // (128 * samples.shape[1]))
    tasks = (
        partial(_converted, convert, hashes[b], samples[b].reshape(-1, *samples.sample_shape))
        for b in slices(len(hashes), size)
    )
    try:
        for own, vectors in (context.spread or _in_turn)(tasks):
            waiting.append((own, vectors))
            is_full = len(waiting) * waiting[0][1].nbytes >= min(SEGMENT_BYTES, memory // 4)
            if is_full or time.monotonic() - saved_at >= _SEGMENT_SECONDS:
                save()
            context.progress(done := done + len(own), len(hashes))
    finally:
        save()
    return len(hashes)


def _converted(
    convert: Callable[[Array], Array], hashes: Array, samples: Array
) -> tuple[Array, Array]:
    return hashes, convert(samples)


def _in_turn(tasks: Iterable[Callable[[], Any]]) -> Iterator[Any]:
    return (task() for task in tasks)


def _settings(facts: Facts) -> Settings:
    return feature_settings(facts.config, facts.content["shape"])


STAGE = Stage(FeaturesView, compute, 1, [IngestView], _settings)
