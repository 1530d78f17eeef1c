"""Each sample's vector. The vectors lie in the segments of the family that the stage names."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.blocks.samples import distinct, lookup
from anlle.store.groups import DamagedError, as_bytes
from anlle.store.records import RunRecord
from anlle.store.segments import SEGMENT_BYTES
from anlle.tasks.features import originals
from anlle.tasks.features.vectors import (
    device_warnings,
    encoded,
    feature_settings,
    metric_family,
    model_family,
    of_pictures,
    under_metric,
)
from anlle.tasks.sources.opening import open_source
from anlle.tasks.sources.pictures import picture_family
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
_SEGMENT_SECONDS = 50.0

# A job returns some samples' hashes and their vectors.
Job = Callable[[], tuple[Array, Array]]


class FeaturesView(SampleView):
    """`families` leads from the samples' own values to `family`, through a model and a metric."""

    families = Attribute[list[str]]()
    n_features = Attribute[int]()

    def vectors_in_use(self, record: RunRecord) -> dict[str, Array]:
        return dict.fromkeys(self.families[1:], self.hashes)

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
    hashes, families, n_new = ingest.hashes, [ingest.family], len(ingest.hashes)
    if settings:
        require_feasible(context)
    if "features.model" in settings:
        families.append(model_family(ingest.family, settings))
        n_new = _fill(context, families[-1], partial(_model_jobs, context, ingest))
        if n_new and context.config.features.has_named_model:
            # These are about the machine, so they are not stored with the result.
            (warnings,) = (context.spread or _in_turn)([partial(device_warnings, context.config)])
            context.record.warnings += warnings
    if "features.metric" in settings:
        plain, metric = families[-1], partial(under_metric, settings=settings)
        families.append(metric_family(plain, settings))
        jobs = partial(_jobs, context, plain, metric, _METRIC_BATCH)
        n_new = min(n_new, _fill(context, families[-1], jobs))
    n_features = context.store.segment_set(families[-1]).rows(as_bytes(hashes[:1])).shape[1]
    return Result(
        {
            FeaturesView.hashes: hashes,
            FeaturesView.family: families[-1],
            FeaturesView.families: families,
            FeaturesView.n_features: n_features,
        },
        updated=n_new < len(hashes),
        is_costly="features.model" in settings,
    )


def _model_jobs(context: Context, ingest: IngestView, hashes: Array) -> Iterable[Job]:
    """The jobs that pass these samples through the model: from files, pictures or pixels."""
    config, settings, most = context.config, context.settings, _MODEL_BATCH * context.budget.workers
    if context.spread:  # A job has one of its worker's threads.
        compute = config.compute.model_copy(update={"workers": 1})
        config, most = config.model_copy(update={"compute": compute}), _MODEL_BATCH
    if settings.get("reads_files"):
        assert context.scan is not None
        first = distinct(context.scan.hashes)[0]
        ids = context.scan["ids"][first[lookup(context.scan.hashes[first], hashes)]]
        batches = originals.in_batches(open_source(config), ids, hashes, most)
        return (partial(originals.vectors_of, batch, config, settings) for batch in batches)
    if context.record.keeps_pixels:
        return _jobs(
            context, ingest.family, partial(encoded, config=config, settings=settings), most, hashes
        )
    return _jobs(
        context, picture_family(ingest.family), partial(of_pictures, config=config), most, hashes
    )


def _jobs(
    context: Context, family: str, convert: Callable[[Array], Array], most: int, hashes: Array
) -> Iterator[Job]:
    """The jobs that `convert` these rows of a stored family, at `most` so many at a time."""
    rows = context.store.segment_set(family).rows(as_bytes(hashes))
    for part in slices(len(hashes), min(most, context.budget.memory // (128 * rows.shape[1]))):
        yield partial(_converted, convert, hashes[part], rows[part].reshape(-1, *rows.sample_shape))


def _fill(context: Context, family: str, jobs_for: Callable[[Array], Iterable[Job]]) -> int:
    """Add the vectors that the family lacks, and return how many that were."""
    segment_set, wanted = context.store.segment_set(family), context.input(IngestView).hashes
    segment_set.repair()
    if not len(hashes := wanted[~segment_set.holds(wanted)]):
        return 0
    memory = context.budget.job_memory
    waiting: list[tuple[Array, Array]] = []
    done, saved_at = 0, time.monotonic()

    def save() -> None:
        nonlocal saved_at
        if waiting:
            contents = list(map(np.concatenate, zip(*waiting, strict=True)))
            waiting.clear()
            context.store.link_groups(segment_set.add(*contents).path)
            saved_at = time.monotonic()

    try:
        for own, vectors in (context.spread or _in_turn)(jobs_for(hashes)):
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
    return feature_settings(
        facts.config, facts.content["shape"], are_files=facts.content["are_files"]
    )


STAGE = Stage(FeaturesView, compute, 1, [IngestView], _settings)
