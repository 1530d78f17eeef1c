"""One run of a config against a store, a step at a time. Knows nothing of Prefect."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property, partial
from importlib import import_module
from typing import Any, Self

from anlle.configs.schema import Config
from anlle.store.files import is_group, remove
from anlle.store.groups import DamagedError
from anlle.store.locations import Location, location
from anlle.store.records import RunRecord, StageOutcome, Status, Underway
from anlle.store.store import Store
from anlle.tasks.display.progress import Progress
from anlle.tasks.executors.scheduler import Scheduler
from anlle.tasks.graph import Facts, Recipe, Step, needs, steps_of
from anlle.tasks.maintenance.gc import collect, drop_pixels
from anlle.tasks.output.folder import OutputFolder
from anlle.tasks.pipeline.checkpoints import CheckpointRunner
from anlle.tasks.pipeline.fill_record import fill_record
from anlle.tasks.pipeline.growth_alerts import growth_alerts
from anlle.tasks.pipeline.history import History
from anlle.tasks.pipeline.journal import Journal
from anlle.tasks.pipeline.losses import Losses
from anlle.tasks.pipeline.pixels import stand_ins, store_thumbnails
from anlle.tasks.pipeline.recipes import Recipes
from anlle.tasks.results.label_slots import label_order
from anlle.tasks.results.run import Run
from anlle.tasks.sources.scanner import Scanner
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.view import View

logger = logging.getLogger(__name__)

Compute = Callable[[Context], Result]
Extra = tuple[Recipe, Compute]


class Pipeline:
    """Enter it, `ensure` each of `steps` in order, and `finish`.

    One that is not `recorded` shares its stages with every run, but `runs` and `gc` never see it.
    """

    def __init__(
        self, config: Config, store: Location, progress: Progress, *, recorded: bool = True
    ) -> None:
        self.config, self.store, self.steps = config, Store(location(store)), steps_of(config)
        self._progress, self._recorded = progress, recorded
        self._scheduler = Scheduler(config.compute)
        self._scanner = Scanner(
            config,
            self.store,
            self._scheduler.local_budget,
            partial(stand_ins, config),
            self._scheduler.spread(IngestView.stage),
        )
        self._history = History(self.store, config, self._scanner.hashes)
        self._recipes = Recipes(self._history, self._scheduler.local_budget)
        self._output = config.output.dir and OutputFolder(location(config.output.dir), config)
        if self._output:
            self._output.check(self.store.path)
        self.repeated = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._writing = stack.enter_context(self.store.writing())
            if self._output:
                stack.enter_context(self._output.watching())
            self._journal = Journal.begin(self.config, self.store.runs, stored=self._recorded)
            self.record = self._journal.record
            stack.enter_context(self._journal.noting_failure())
            stack.enter_context(self._scheduler.cleanup)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def needs(self, step: Step) -> list[Step]:
        return needs(step, self.config)

    def ensure(self, step: Step, extra: Extra | None = None) -> StageOutcome:
        """Have the step's result in the store, whole, computing no more than it takes.

        A step that is not in the stage graph brings its recipe and its computation as `extra`.
        """
        started = time.perf_counter()
        mended: list[DamagedError] = []
        if step == self.steps[0]:
            self.record.underway = Underway(name=step.name)
            _, mended = self._scanner.read(partial(self._advance, step))
            self.record.read_as = {"summary": self._scanner.current.attrs["read_as"]}
        recipe, compute = extra or (
            self._recipes.recipe(step, Facts(self.config, self._scanner.current.attrs)),
            import_module(f"anlle.tasks.stages.{step.name}").compute,
        )
        group = self.store.stage(step.name, recipe.key)
        damage = group.damage()
        if step.name == "features" and not damage:
            mended = self._repair_segments(FeaturesView(self.store, group))
        if mended or (damage and is_group(group.path)):
            first = (mended or damage)[0]
            self.record.warnings.append(
                f"Stage {step.label} was computed again, because {first.path} {first.problem}."
            )
        status = self._compute(step, recipe, compute, started) if damage or mended else "cached"
        remove(self.store.blocks(step.name, recipe.key))
        if "features.model" in recipe.settings and status != "cached":
            # They may have taken hours, which a later refusal must not undo.
            self._writing.commit()
        outcome = StageOutcome(
            name=step.name,
            fold=step.fold,
            key=recipe.key,
            status=status,
            seconds=round(time.perf_counter() - started, 3),
            path=str(group.path),
            aligned_to=recipe.settings.get("aligned_to"),
        )
        self.record.stages.append(outcome)
        self.record.underway = None
        if step.name == CatalogView.stage and self._recorded:
            self._losses.require_few_missing()
        return outcome

    def finish(self) -> RunRecord:
        """Record the run as the latest. An unchanged collection keeps the record it has."""
        record, previous = self.record, self._history.newest
        if record.drops_pixels:
            store_thumbnails(IngestView.of(Run(self.store, record)))
        same = previous if previous and self._repeats(previous) else None
        fill_record(Run(self.store, record), self._history.newest_catalog(), same)
        last = self._history.last
        record.label_order = (same and same.label_order) or label_order(
            Run(self.store, record), last.label_order if last else []
        )
        self._losses.note()
        record.alerts += growth_alerts(Run(self.store, record), last)
        self._writing.confirm()
        if self._output:
            self._output.set_aside_foreign(record)
        record.update, record.state = self._recipes.update, "finished"
        if same:
            remove(self.store.runs.file(record.run))  # A slow scan leaves one.
            record.run, record.update, self.repeated = same.run, same.update, True
        else:
            self._journal.save()
        self.store.runs.make_latest(record.run)
        self._writing.commit()
        self._scanner.forget_older(self._held_catalogs())
        if self.config.retention.keep and not self.repeated:
            self._retain()
        if record.drops_pixels:
            drop_pixels(self.store, self._scanner.current.attrs["family"])
        if self.store.keeps_notes and not self.repeated:
            self._leave_notes()
        if self._output:
            self._writing.confirm()
            self._output.publish(Run(self.store, record))
        return record

    def _leave_notes(self) -> None:
        """Make the checks of the next run now, while what they read is at hand."""
        run = Run(self.store, self.record)
        self._scanner.is_current()
        self._repair_segments(FeaturesView.of(run))
        if self.record.update:
            searched = DistancesView.of(run)
            self.store.segment_set(searched.family).holds_all(searched.group)

    @cached_property
    def _losses(self) -> Losses:
        return Losses(self._history, Run(self.store, self.record))

    def _held_catalogs(self) -> set[str]:
        """The digests by which the scans of the held runs are known."""
        held = {hold.run for hold in self.record.holds}
        runs = (Run(self.store, each) for each in self._history.candidates if each.run in held)
        return {CatalogView.of(run).settings["content"] for run in runs}

    def _retain(self) -> None:
        own, keep = (self.record.name, self.record.source), self.config.retention.keep
        if damage := self.store.runs.damage():
            # There is no telling whose run it was, or which stages it needs.
            self.record.warnings.append(
                f"Older runs were kept, because {damage[0].path} is damaged. Restore it, or have "
                "`anlle gc` remove that run."
            )
        else:
            collect(self.store, lambda last: keep if (last.name, last.source) == own else None)

    def _repair_segments(self, stage: FeaturesView) -> list[DamagedError]:
        lacking = []
        for segment_set in map(self.store.segment_set, stage.families[1:]):
            damage = segment_set.repair()
            if not segment_set.holds_all(stage.group):
                lacking += damage or [segment_set.incomplete]
        return lacking

    def _repeats(self, previous: RunRecord) -> bool:
        is_collection = self.config.source.dataset is None
        idle = all(stage.status == "cached" for stage in self.record.stages)
        same = (
            previous.stage_keys == self.record.stage_keys and previous.config == self.record.config
        )
        return is_collection and idle and same

    def _compute(self, step: Step, recipe: Recipe, compute: Compute, started: float) -> Status:
        from anlle.store.zarr_io import write_group

        self.record.underway = Underway(
            name=step.name,
            fold=step.fold,
            key=recipe.key,
            settings=recipe.settings,
            inputs=recipe.inputs,
            total=1,
        )
        self._journal.save()
        logger.info("Computing %s", step.label)
        progress = partial(self._advance, step)
        progress(0, 1)
        earlier = group.key if (group := self._history.result(step)) else None
        blocks = self.store.blocks(step.name, recipe.key)
        self._scheduler.begin(blocks)
        runner = CheckpointRunner(blocks, earlier, self._scheduler, progress)
        budget, scan = self._scheduler.local_budget, self._scanner.current
        result = compute(
            Context(
                self.config,
                recipe,
                self.store,
                self.record,
                runner,
                budget,
                scan,
                earlier,
                progress,
                runner,
                self._scheduler.spread(step.name),
            )
        )
        contents = result.contents()
        contents.attrs.setdefault(View.seconds.name, round(time.perf_counter() - started, 3))
        path = self.store.stage(step.name, recipe.key).path
        self.store.link_groups(path)
        write_group(path, contents.arrays, asdict(recipe) | contents.attrs, packed=True)
        return "resumed" if runner.resumed else "updated" if result.updated else "computed"

    def _advance(self, step: Step, done: int, total: int) -> None:
        self._journal.advance(done, total)
        self._progress(step.label, done, total)


def run_direct(config: Config, store: Location, progress: Progress = lambda *_: None) -> RunRecord:
    with Pipeline(config, store, progress) as pipeline:
        for step in pipeline.steps:
            pipeline.ensure(step)
        return pipeline.finish()
