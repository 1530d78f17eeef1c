"""One run of a config against a store, a step at a time. Knows nothing of Prefect."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from platform import python_version
from typing import Any, Self

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.store.files import remove
from anlle.store.groups import DamagedError, Group
from anlle.store.records import RunRecord, StageOutcome, Status, Underway
from anlle.store.store import Store
from anlle.tasks.checkpoints import CheckpointRunner
from anlle.tasks.conclusion import conclude
from anlle.tasks.context import Context, Result
from anlle.tasks.garbage import collect
from anlle.tasks.graph import Facts, Recipe, Step, needs, steps_of
from anlle.tasks.history import History
from anlle.tasks.output import OutputFolder
from anlle.tasks.progress import Progress
from anlle.tasks.resolving import Resolver
from anlle.tasks.run import Run
from anlle.tasks.scanning import Scanner
from anlle.tasks.scheduling import Scheduler

logger = logging.getLogger(__name__)

_LIBRARIES = ("anlle", "numpy", "scipy", "numba", "scikit-learn", "zarr", "dask", "prefect")
# How far the record of a run under way may trail behind it.
_RECORD_SECONDS = 2.0


class Pipeline:
    """Enter it, `ensure` each of `steps` in order, and `finish`."""

    def __init__(self, config: Config, store: Path, progress: Progress) -> None:
        self.config, self.store, self.steps = config, Store(store), steps_of(config)
        self._progress = progress
        self._scheduler = Scheduler(config.compute)
        self._scanner = Scanner(config, self.store, self._scheduler.local_budget)
        self._history = History(self.store, config)
        self._resolver = Resolver(self._history, self._scheduler.local_budget)
        self._output = config.output.dir and OutputFolder(config.output.dir, config)
        self.repeated = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._commit = stack.enter_context(self.store.writing())
            if self._output:
                stack.enter_context(self._output.watching())
            stack.enter_context(self._recording())
            stack.enter_context(self._scheduler.cleanup)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def needs(self, step: Step) -> list[Step]:
        return needs(step, self.config)

    def ensure(self, step: Step) -> StageOutcome:
        """Have the step's result in the store, whole, computing no more than it takes."""
        started = time.perf_counter()
        mended: list[DamagedError] = []
        if step == self.steps[0]:
            self._record.underway = Underway(name=step.name)
            _, mended = self._scanner.read(partial(self._advance, step))
        recipe = self._resolver.recipe(step, Facts(self.config, self._scanner.current.attrs))
        group = self.store.stage(step.name, recipe.key)
        damage = group.damage()
        if step.name == "features" and not damage:
            mended = self._mend_shelf(group)
        if mended or (damage and group.path.exists()):
            first = (mended or damage)[0]
            self._record.warnings.append(
                f"Stage {step.label} was computed again, because {first.path} {first.problem}."
            )
        status = self._compute(step, recipe, started) if damage or mended else "cached"
        remove(self.store.blocks(step.name, recipe.key))
        outcome = StageOutcome(
            name=step.name,
            fold=step.fold,
            key=recipe.key,
            status=status,
            seconds=round(time.perf_counter() - started, 3),
            path=str(group.path),
            aligned_to=recipe.settings.get("aligned_to"),
        )
        self._record.stages.append(outcome)
        self._record.underway = None
        return outcome

    def finish(self) -> RunRecord:
        """Record the run as the latest. An unchanged collection keeps the record it has."""
        record, previous = self._record, self._history.last
        conclude(Run(self.store, record), self._history.result(Step("catalog")))
        record.update, record.state = self._resolver.update, "finished"
        if previous and self._repeats(previous):
            remove(self.store.runs.file(record.run))  # A slow scan leaves one.
            record.run, self.repeated = previous.run, True
        else:
            self._save()
        self.store.runs.make_latest(record.run)
        self._commit()
        self._scanner.forget_older()
        if self._output:
            self._output.publish(Run(self.store, record))
        if self.config.retention.keep and not self.repeated:
            self._retain()
        return record

    def _retain(self) -> None:
        name, keep = self.config.name, self.config.retention.keep
        try:
            collect(self.store, lambda newest: keep if newest.name == name else None)
        except DamagedError as error:
            logger.warning("Older runs were kept, because %s %s.", error.path, error.problem)

    def _mend_shelf(self, stage: Group) -> list[DamagedError]:
        lacking = []
        for shelf in map(self.store.shelf, stage.attrs["families"][1:]):
            damage = shelf.repair()
            if not shelf.holds(stage.hashes).all():
                lacking += damage or [shelf.incomplete]
        return lacking

    def _repeats(self, previous: RunRecord) -> bool:
        is_collection = self.config.source.dataset is None
        idle = all(stage.status == "cached" for stage in self._record.stages)
        same = (
            previous.stage_keys == self._record.stage_keys
            and previous.config == self._record.config
        )
        return is_collection and idle and same

    def _compute(self, step: Step, recipe: Recipe, started: float) -> Status:
        from anlle.store.zarr_io import write_group

        self._record.underway = Underway(
            name=step.name,
            fold=step.fold,
            key=recipe.key,
            settings=recipe.settings,
            inputs=recipe.inputs,
            total=1,
        )
        self._save()
        logger.info("Computing %s", step.label)
        progress = partial(self._advance, step)
        progress(0, 1)
        earlier = self._history.result(step)
        blocks = self.store.blocks(step.name, recipe.key)
        self._scheduler.begin(blocks)
        runner = CheckpointRunner(
            blocks, earlier.key if earlier else None, self._scheduler, progress
        )
        budget, scan = self._scheduler.local_budget, self._scanner.current
        context = Context(
            self.config,
            recipe,
            self.store,
            runner,
            budget,
            scan,
            earlier,
            self._record.run,
            progress,
        )
        result: Result = import_module(f"anlle.tasks.stages.{step.name}").compute(context)

        seconds = round(time.perf_counter() - started, 3)
        attrs = asdict(recipe) | result.attrs | {"warnings": result.warnings, "seconds": seconds}
        path = self.store.stage(step.name, recipe.key).path
        self.store.link_groups(path)
        write_group(path, result.arrays, attrs)
        return "resumed" if runner.resumed else "updated" if result.updated else "computed"

    def _advance(self, step: Step, done: int, total: int) -> None:
        """Show progress, and keep it in the record for whoever inspects the run meanwhile."""
        if underway := self._record.underway:
            regrown = underway.key is not None and total != underway.total
            underway.done, underway.total = done, total
            unsaved = time.perf_counter() - self._started - self._record.seconds
            if regrown or unsaved > _RECORD_SECONDS:
                self._save()
        self._progress(step.label, done, total)

    def _save(self) -> None:
        self._record.seconds = round(time.perf_counter() - self._started, 3)
        self.store.runs.write(self._record)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        self._started = time.perf_counter()
        self._record = RunRecord(
            run=self.store.runs.new_id(),
            name=self.config.name,
            started=datetime.now(UTC),
            config=self.config.model_dump(mode="json"),
            warnings=self.config.idle_settings(),
            versions={"python": python_version(), **_library_versions()},
        )
        try:
            yield
        except InputError:
            raise
        except BaseException as error:
            if self._record.state != "finished":
                self._record.state = "failed" if isinstance(error, Exception) else "interrupted"
                self._record.error = str(error) or type(error).__name__
                # The failure may be a full disk, and must not be hidden by a second one.
                with suppress(OSError):
                    self._save()
            raise


def run_direct(config: Config, store: Path, progress: Progress = lambda *_: None) -> RunRecord:
    with Pipeline(config, store, progress) as pipeline:
        for step in pipeline.steps:
            pipeline.ensure(step)
        return pipeline.finish()


def _library_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in _LIBRARIES}
