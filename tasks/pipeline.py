"""One run of a config against a store, a step at a time. Knows nothing of Prefect."""

import logging
import re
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

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.samples import HASH
from anlle.store.files import remove
from anlle.store.groups import DamagedError, Group
from anlle.store.records import RunRecord, Skipped, StageOutcome, Status
from anlle.store.store import Store
from anlle.tasks.checkpoints import CheckpointRunner
from anlle.tasks.context import Context, Result
from anlle.tasks.graph import Facts, Recipe, Step, needs, steps_of
from anlle.tasks.progress import Progress
from anlle.tasks.run import Run
from anlle.tasks.scanning import Scanner
from anlle.tasks.scheduling import Scheduler

logger = logging.getLogger(__name__)

_LIBRARIES = ("anlle", "numpy", "scipy", "numba", "scikit-learn", "zarr", "dask", "prefect")


class Pipeline:
    """Enter it, `ensure` each of `steps` in order, and `finish`."""

    def __init__(self, config: Config, store: Path, progress: Progress) -> None:
        self.config, self.store, self.steps = config, Store(store), steps_of(config)
        self._progress = progress
        self._scheduler = Scheduler(config.compute)
        self._scanner = Scanner(config, self.store, self._scheduler.local_budget)
        self._keys: dict[Step, str] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.store.writing())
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
            _, mended = self._scanner.read(partial(self._progress, step.label))
        facts = Facts(self.config, self._scanner.current.attrs)
        recipe = Recipe.of(step, facts, self._keys)
        group = self.store.stage(step.name, recipe.key)
        damage = group.damage()
        if mended or (damage and group.path.exists()):
            first = (mended or damage)[0]
            self._record.warnings.append(
                f"Stage {step.label} was computed again, because {first.path} {first.problem}."
            )
        status = self._compute(step, recipe, started) if damage or mended else "cached"
        remove(self.store.blocks(step.name, recipe.key))
        self._keys[step] = recipe.key
        outcome = StageOutcome(
            name=step.name,
            fold=step.fold,
            key=recipe.key,
            status=status,
            seconds=round(time.perf_counter() - started, 3),
            path=str(group.path),
        )
        self._record.stages.append(outcome)
        return outcome

    def finish(self) -> RunRecord:
        """Record the run as the latest. An unchanged collection keeps the record it has."""
        record, previous = self._record, self._previous
        run = Run(self.store, record)
        catalog = run.stage("catalog")
        skipped = zip(catalog["skipped_ids"][:], catalog["skipped_reasons"][:], strict=True)
        record.skipped = [Skipped(id=id_, reason=reason) for id_, reason in skipped]
        record.n_samples = len(run.entries)
        record.metrics = run.stage("evaluate").attrs["metrics"]
        if (recall := run.stage("distances").attrs.get("recall")) is not None:
            record.metrics = record.metrics | {"recall": recall}
        stages = (Group(Path(stage.path)) for stage in record.stages)
        notes = dict.fromkeys(note for stage in stages for note in stage.attrs["warnings"])
        record.warnings += _with_ids(list(notes), catalog)
        record.state = "finished"
        if previous and self._repeats(previous):
            record.run = previous.run
        else:
            self._save()
        self.store.runs.make_latest(record.run)
        self._scanner.forget_older()
        return record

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

        self._save()
        logger.info("Computing %s", step.label)
        progress = partial(self._progress, step.label)
        progress(0, 1)
        earlier = self._earlier(step)
        blocks = self.store.blocks(step.name, recipe.key)
        self._scheduler.begin(blocks)
        runner = CheckpointRunner(
            blocks, earlier.key if earlier else None, self._scheduler, progress
        )
        budget, scan = self._scheduler.local_budget, self._scanner.current
        context = Context(self.config, recipe, self.store, runner, budget, scan, earlier)
        result: Result = import_module(f"anlle.tasks.stages.{step.name}").compute(context)

        seconds = round(time.perf_counter() - started, 3)
        attrs = asdict(recipe) | result.attrs | {"warnings": result.warnings, "seconds": seconds}
        path = self.store.stage(step.name, recipe.key).path
        self.store.link_groups(path)
        write_group(path, result.arrays, attrs)
        return "resumed" if runner.resumed else "updated" if result.updated else "computed"

    def _earlier(self, step: Step) -> Group | None:
        key = self._previous.stage_keys.get((step.name, step.fold)) if self._previous else None
        group = self.store.stage(step.name, key) if key else None
        return None if group is None or group.damage() else group

    def _save(self) -> None:
        self._record.seconds = round(time.perf_counter() - self._started, 3)
        self.store.runs.write(self._record)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        self._started = time.perf_counter()
        self._previous = self.store.runs.latest(self.config.name)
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


def _with_ids(notes: list[str], catalog: Group) -> list[str]:
    """Put an id in place of each `layout.mention`."""
    if not any("<sample " in note for note in notes):
        return notes
    hashes, ids = catalog.hashes, catalog["ids"][:]

    def first_id(match: re.Match[str]) -> str:
        entries = np.flatnonzero(hashes == np.frombuffer(bytes.fromhex(match[1]), HASH))
        return str(ids[entries[0]]) if len(entries) else "a removed sample"

    return [re.sub(r"<sample ([0-9a-f]{32})>", first_id, note) for note in notes]
