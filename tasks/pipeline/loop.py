"""One run of a config against a store, a step at a time. Knows nothing of Prefect."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any, Self

from anlle.configs.schema import Config
from anlle.lle_ops.errors import AnlleError, ConvergenceError
from anlle.store.files import is_group, remove
from anlle.store.groups import DamagedError
from anlle.store.locations import Location, location
from anlle.store.records import RunRecord, StageOutcome, Status, Underway
from anlle.store.store import Store
from anlle.tasks.decisions.applying import Decided
from anlle.tasks.decisions.keeping import Keeping
from anlle.tasks.display.progress import Progress
from anlle.tasks.executors.scheduler import Scheduler
from anlle.tasks.features.builtin.weights import weights_file
from anlle.tasks.graph import LISTING, in_running_order, wanted_by
from anlle.tasks.output.folder import OutputFolder
from anlle.tasks.pipeline.checkpoints import CheckpointRunner
from anlle.tasks.pipeline.fill_record import fill_record
from anlle.tasks.pipeline.growth_alerts import note_news, recent_alerts
from anlle.tasks.pipeline.history import History
from anlle.tasks.pipeline.housekeeping import tidy_up
from anlle.tasks.pipeline.journal import Journal
from anlle.tasks.pipeline.losses import Losses
from anlle.tasks.pipeline.recipes import Recipes
from anlle.tasks.pipeline.retries import with_retries
from anlle.tasks.results.changes import changes_between
from anlle.tasks.results.label_slots import label_order
from anlle.tasks.results.run import Run
from anlle.tasks.sources.description import with_features
from anlle.tasks.sources.scanner import Scanner
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.recipe import CONTINUES, Recipe, Step
from anlle.tasks.stages.stage import Facts, Stage
from anlle.tasks.stages.view import View

logger = logging.getLogger(__name__)

# Runs a step: `Pipeline.ensure` itself, or a wrapper that makes a Prefect task of it.
Ensure = Callable[[Stage, Step], object]


class Pipeline:
    """Enter it, and call `run`.

    One that is not `recorded` shares its stages with every run, but `runs` and `gc` never see it.
    """

    def __init__(
        self, config: Config, store: Location, progress: Progress, *, recorded: bool = True
    ) -> None:
        self.config, self.store = config, Store(location(store))
        self._progress, self._recorded = progress, recorded
        self._scheduler = Scheduler(config.compute)
        self._scanner = Scanner(
            config,
            self.store,
            self._scheduler.local_budget,
            self._scheduler.spread(IngestView.stage),
            need_model=weights_file,
            decider=Decided(Keeping(self.store, config.name, config.source)),
        )
        self._history = History(self.store, config, self._scanner.hashes)
        self._recipes = Recipes(self._history, self._scheduler.local_budget)
        self._output = config.output.dir and OutputFolder(location(config.output.dir), config)
        if self._output:
            self._output.check(self.store.path)
        self._content: dict[str, Any] = {}
        self.facts = Facts(config, self._content, self._recipes.results)
        self.repeated = False
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._writing = stack.enter_context(self.store.writing())
            if self._output:
                stack.enter_context(self._output.watching())
            self._journal = Journal.begin(self.config, self.store.runs, stored=self._recorded)
            self.record = self._journal.record
            self._history.now = self.record.started
            stack.enter_context(self._journal.noting_failure())
            stack.enter_context(self._scheduler.cleanup)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._cleanup.__exit__(*failure)

    def run(self, ensure: Ensure | None = None) -> RunRecord:
        """Compute the config's targets, and record the run.

        If one target fails, the others are still recorded and published before its error is raised.
        """
        failure = self.compute(wanted_by(self.config), ensure)
        if failure is None:
            return self._finish()
        run = Run(self.store, self.record)
        if reached := [target for target in self.config.stages.targets if run.has(target)]:
            self.record.error = str(failure) or type(failure).__name__
            self._finish()
            failure.add_note(f"Run {self.record.run} still has the {' and the '.join(reached)}.")
        raise failure

    def compute(self, wanted: Iterable[Stage], ensure: Ensure | None = None) -> Exception | None:
        """Ensure these stages and their inputs. Returns the first failure that spared the rest."""
        failed: dict[str, Exception] = {}
        stopped_at = None
        for stage in in_running_order(wanted, self.facts):
            if causes := [failed[name] for name in stage.needs(self.facts) if name in failed]:
                failed[stage.name] = causes[0]
                continue
            try:
                for step in stage.steps(self.config):
                    (ensure or self.ensure)(stage, step)
            except Exception as error:
                if stage in LISTING or _ends_the_run(error):
                    raise
                failed[stage.name] = error
                stopped_at = stopped_at or self.record.underway
                # Some folds of a stage are no result.
                self.record.stages = [s for s in self.record.stages if s.name != stage.name]
            if stage is LISTING[-1] and self._recorded:
                self._losses.require_few_missing()
        self.record.underway = stopped_at
        return next(iter(failed.values()), None)

    def ensure(self, stage: Stage, step: Step) -> StageOutcome:
        """Have the step's result in the store, whole, computing no more than it takes."""
        return with_retries(step.label, partial(self._attempt, stage, step))

    def _attempt(self, stage: Stage, step: Step) -> StageOutcome:
        started = time.perf_counter()
        mended = self._read_source(step) if stage is LISTING[0] else []
        recipe = self._recipes.recipe(stage, step, self.facts)
        view = stage.view.at(self.store, recipe.key)
        damage = view.group.damage()
        mended += [] if damage else view.lacking_vectors(repair=True)
        if mended or (damage and is_group(view.group.path)):
            first = (mended or damage)[0]
            self.record.warnings.append(
                f"Stage {step.label} was computed again, because {first.path} {first.problem}."
            )
        status: Status = "cached"
        if damage or mended:
            status = self._compute(stage, step, recipe, started)
            view = stage.view.at(self.store, recipe.key)
        remove(self.store.blocks(step.name, recipe.key))
        outcome = StageOutcome(
            name=step.name,
            fold=step.fold,
            key=recipe.key,
            status=status,
            seconds=round(time.perf_counter() - started, 3),
            path=str(view.group.path),
            aligned_to=recipe.settings.get(CONTINUES),
        )
        self._recipes.results[step] = view
        self.record.stages.append(outcome)
        self.record.underway = None
        return outcome

    def _read_source(self, step: Step) -> list[DamagedError]:
        """Scan the source, and return the damage that this mended."""
        self.record.underway = Underway(name=step.name)
        scan, mended = self._scanner.read(partial(self._advance, step))
        self._content.update(scan.attrs)
        self.record.read_as = {"summary": with_features(scan.attrs, self.config)}
        self._history.decided = self.record.config = self._scanner.decided(scan.attrs)
        return mended

    def _finish(self) -> RunRecord:
        """Describe the run, record it as the latest, tidy the store, and publish the output."""
        run, newest = Run(self.store, self.record), self._history.newest
        same = newest if newest and self._repeats(newest) else None
        self._describe(run, same)
        self._commit(same)
        run = Run(self.store, self.record)  # A repeat has taken the id of the run that it repeats.
        tidy_up(run, self._history, self._scanner, is_repeat=self.repeated)
        if self._output:
            self._writing.confirm()
            self._output.publish(run)
        return self.record

    def _describe(self, run: Run, same: RunRecord | None) -> None:
        """Complete the record: what the stages tell, and how the run differs from earlier ones."""
        record, last, previous = run.record, self._history.last, self._history.previous
        fill_record(run, same)
        record.update = self._recipes.update
        # A model reads files at another size than pixels do, so then every file would seem changed.
        if last and last.has_model == record.has_model and self._history.is_listed(last):
            before, since = CatalogView.of(Run(self.store, last)), self._losses.since_last
            changes = (
                since.loss.all_changes if since else changes_between(before, CatalogView.of(run))
            )
            record.changes = changes.counts
        self._losses.note()
        if not same:
            record.label_order = label_order(run, previous.label_order if previous else [])
            earlier = {each.run: each for each in (previous, last) if each}
            note_news(run, [Run(self.store, each) for each in earlier.values()])
        record.recent_alerts = recent_alerts(record, last)

    def _commit(self, same: RunRecord | None) -> None:
        """Make the run the latest. An unchanged collection keeps the record that it has."""
        record = self.record
        self._writing.confirm()
        if self._output:
            paths = self._losses.earlier_paths
            record.warnings += self._output.set_aside_foreign(same or record, paths)
        record.state = "finished"
        if same:
            remove(self.store.runs.file(record.run))  # A slow scan leaves one.
            record.run, record.update, self.repeated = same.run, same.update, True
        else:
            self._journal.save()
        self.store.runs.make_latest(record.run)
        self._writing.commit()

    @cached_property
    def _losses(self) -> Losses:
        return Losses(self._history, Run(self.store, self.record))

    def _repeats(self, newest: RunRecord) -> bool:
        is_collection = self.config.source.dataset is None
        idle = all(stage.status == "cached" for stage in self.record.stages)
        same = newest.stage_keys == self.record.stage_keys and newest.config == self.record.config
        return is_collection and idle and same

    def _compute(self, stage: Stage, step: Step, recipe: Recipe, started: float) -> Status:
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
        last = next((each.key for _, each in self._history.earlier(step, stage.alike)), None)
        earlier = last if self._history.is_whole(stage.name, last) else None
        blocks = self.store.blocks(step.name, recipe.key)
        self._scheduler.begin(blocks)
        runner = CheckpointRunner(blocks, earlier, self._scheduler, progress)
        result = stage.compute(
            Context(
                config=self.config,
                recipe=recipe,
                store=self.store,
                record=self.record,
                runner=runner,
                budget=self._scheduler.local_budget,
                scan=self._scanner.current,
                earlier_key=earlier,
                progress=progress,
                checkpoints=runner,
                spread=self._scheduler.spread(step.name),
                previous=self._history.previous,
            )
        )
        contents = result.contents()
        contents.attrs.setdefault(View.seconds.name, round(time.perf_counter() - started, 3))
        path = self.store.stage(step.name, recipe.key).path
        self.store.link_groups(path)
        write_group(path, contents.arrays, asdict(recipe) | contents.attrs, packed=True)
        if result.is_costly:
            self._writing.commit()
        return "resumed" if runner.resumed else "updated" if result.updated else "computed"

    def _advance(self, step: Step, done: int, total: int) -> None:
        self._journal.advance(done, total)
        self._progress(step.label, done, total)


def _ends_the_run(error: Exception) -> bool:
    """Whether the error concerns every branch, as wrong settings or a failing store do."""
    return isinstance(error, AnlleError | OSError) and not isinstance(error, ConvergenceError)


def run_direct(config: Config, store: Location, progress: Progress = lambda *_: None) -> RunRecord:
    with Pipeline(config, store, progress) as pipeline:
        return pipeline.run()
