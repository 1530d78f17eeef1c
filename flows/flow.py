"""The flow: one Prefect task for each step of the pipeline."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from prefect import State, get_run_logger
from prefect.client.orchestration import get_client
from prefect.context import FlowRunContext
from prefect.states import Completed
from prefect.utilities.annotations import quote

from anlle.configs.loading import flatten, load_config
from anlle.configs.schema import Config
from anlle.flows import FLOW_NAME
from anlle.flows.artifacts import ProgressArtifacts, publish_results
from anlle.flows.events import note_finished, sending_alerts
from anlle.flows.logs import omit_needless_tracebacks
from anlle.flows.retries import store_task
from anlle.flows.server.backlog import TICK_TAG, Backlog
from anlle.flows.server.private_flow import private_flow
from anlle.flows.server.watchdog import watched
from anlle.lle_ops.errors import InputError
from anlle.store.records import RunRecord, StageOutcome
from anlle.store.store import store_path
from anlle.tasks.display.progress import terminal_progress
from anlle.tasks.output.summary import summary_text
from anlle.tasks.pipeline.loop import Pipeline
from anlle.tasks.results.run import Run
from anlle.tasks.stages.recipe import Step
from anlle.tasks.stages.stage import Stage


@private_flow(FLOW_NAME)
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
    with _on_a_pool(), ExitStack() as afterwards, terminal_progress() as bars:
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
    # Called, not submitted: a step uses every core, and Ctrl-C reaches only this thread.
    try:
        done[step] = ensure.with_options(name=step.name, task_run_name=step.label)(
            quote(pipeline), quote(stage), quote(step), wait_for=inputs, return_state=True
        )
    except ValueError as error:
        # If a signal comes while Prefect sets up the task, it fails to report that, and raises.
        if error.__context__ is None or isinstance(error.__context__, Exception):
            raise
        raise error.__context__ from None
    done[step].result()  # Raises what the step raised.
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
def _on_a_pool() -> Iterator[None]:
    """Do for a worker's run what `anlle serve` does for its own: drop ticks, and see to its end."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and run.work_pool_name and run.deployment_id):
        yield
        return
    with watched(run.id):
        if TICK_TAG in run.tags:
            with get_client(sync_client=True) as client:
                Backlog(client, [run.deployment_id]).drop_ticks()
        yield


@store_task
def ensure(pipeline: Pipeline, stage: Stage, step: Step) -> State[StageOutcome]:
    """Compute one step, unless the store has it."""
    outcome = pipeline.ensure(stage, step)
    return Completed(name="Cached" if outcome.status == "cached" else "Completed", data=outcome)
