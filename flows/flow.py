"""The flow: one Prefect task for each step of the pipeline."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from httpx import HTTPError
from prefect import Flow, State, get_run_logger
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings
from prefect.states import Completed

from anlle.configs.loading import flatten, load_config
from anlle.configs.schema import Config
from anlle.flows import FLOW_NAME
from anlle.flows.artifacts import ProgressArtifacts, publish_results
from anlle.flows.events import sending_alerts
from anlle.flows.launch import note_finished
from anlle.flows.logs import omit_needless_tracebacks
from anlle.flows.server.backlog import TICK_TAG, drop_ticks
from anlle.flows.server.connection import brief_client
from anlle.flows.server.pool_watch import watched
from anlle.flows.steps import call, store_task
from anlle.lle_ops.errors import InputError
from anlle.store.records import RunRecord, StageOutcome
from anlle.store.store import store_path
from anlle.tasks.display.progress import terminal_progress
from anlle.tasks.output.summary import summary_text
from anlle.tasks.pipeline.loop import Pipeline, run_direct
from anlle.tasks.results.run import Run
from anlle.tasks.stages.recipe import Step
from anlle.tasks.stages.stage import Stage


class _PipelineFlow(Flow[..., RunRecord]):
    """Runs the stages directly if it is called with no server configured.

    Prefect would start a temporary one, which has no password and answers every web page.
    """

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_reported = get_current_settings().api.url
        return (super().__call__ if is_reported else _unreported)(*args, **kwargs)

    def with_options(self, **options: Any) -> Flow[..., RunRecord]:
        changed = super().with_options(**options)
        changed.__class__ = type(self)  # Prefect always makes a plain `Flow`.
        return changed


def _unreported(
    config: str, overrides: dict[str, Any] | None = None, store: str | None = None
) -> RunRecord:
    with terminal_progress() as bars:
        return run_direct(settings_for(config, overrides or {}), store_path(store), bars)


@partial(_PipelineFlow, name=FLOW_NAME, persist_result=False)
def anlle_flow(
    config: str, overrides: dict[str, Any] | None = None, store: str | None = None
) -> RunRecord:
    """Embed a data set, computing only what the store does not hold yet.

    Args:
        config: A preset's name, a TOML file, a data path, or the settings as a JSON object.
        overrides: Settings to change, such as {"neighbors.k": 12}.
        store: The store's folder or address.
    """
    omit_needless_tracebacks()
    with _as_deployed(), ExitStack() as afterwards, terminal_progress() as bars:
        settings = settings_for(config, overrides or {})
        progress = ProgressArtifacts(also=bars)
        with (
            Pipeline(settings, store_path(store), progress) as pipeline,
            sending_alerts(pipeline.store.runs, settings.name),
        ):
            # Also if a branch or the export fails, since the run may be recorded all the same.
            afterwards.callback(_announce, pipeline, progress)
            record = pipeline.run(partial(_as_task, pipeline, progress, {}))
        note_finished(record)
    return record


def _as_task(
    pipeline: Pipeline,
    progress: ProgressArtifacts,
    done: dict[Step, State[Any]],
    stage: Stage,
    step: Step,
) -> None:
    needs = stage.needs(pipeline.facts)
    inputs = [state for each, state in done.items() if each.name in needs and step.reads(each.fold)]
    named = ensure.with_options(name=step.name, task_run_name=step.label)
    done[step] = call(named, pipeline, stage, step, wait_for=inputs)
    progress.complete(step.label)


def _announce(pipeline: Pipeline, progress: ProgressArtifacts) -> None:
    """Show the results of a run that was recorded, if they are new."""
    if (record := pipeline.record).state != "finished":
        return
    if pipeline.repeated:
        progress.withdraw()
        get_run_logger().info("Nothing has changed since run %s", record.run)
    else:
        publish_results(Run(pipeline.store, record))
        get_run_logger().info("Results\n%s", summary_text(record, for_log=True))


def settings_for(config: str, overrides: dict[str, Any]) -> Config:
    """On a work pool, `config` holds the settings themselves, so that `overrides` stays free."""
    if not config.startswith('{"'):
        return load_config(config, overrides)
    try:
        carried = json.loads(config)
    except ValueError as error:
        raise InputError(f"The parameter `config` is not valid JSON: {error}.") from None
    return load_config("collection", flatten(carried) | flatten(overrides))


@contextmanager
def _as_deployed() -> Iterator[None]:
    """See to the end of a worker's run, and have a tick stand for all that are waiting."""
    context = FlowRunContext.get()
    if not (context and (run := context.flow_run) and run.deployment_id):
        yield
        return
    with watched(run.id) if run.work_pool_name else nullcontext():
        if TICK_TAG in run.tags:
            # A busy database refuses a deletion now and then. The next tick drops what is left.
            with suppress(HTTPError), brief_client(retries=3) as client:
                drop_ticks(client, run.deployment_id)
        yield


@store_task
def ensure(pipeline: Pipeline, stage: Stage, step: Step) -> State[StageOutcome]:
    """Compute one step, unless the store has it."""
    outcome = pipeline.ensure(stage, step)
    return Completed(name="Cached" if outcome.status == "cached" else "Completed", data=outcome)
