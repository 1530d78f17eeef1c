"""The flow: one Prefect task for each step of the pipeline."""

from typing import Any

from prefect import State, flow, get_run_logger
from prefect.states import Completed
from prefect.utilities.annotations import quote

from anlle.configs.loading import load_config
from anlle.flows.artifacts import ProgressArtifacts, publish_results
from anlle.flows.events import emit_alerts, note_finished
from anlle.flows.logs import omit_needless_tracebacks
from anlle.flows.retries import store_task
from anlle.flows.server.watchdog import end_with_serve
from anlle.store.records import RunRecord, StageOutcome
from anlle.store.store import store_path
from anlle.tasks.display.progress import terminal_progress
from anlle.tasks.graph import Step
from anlle.tasks.output.summary import summary_text
from anlle.tasks.pipeline.loop import Pipeline
from anlle.tasks.results.run import Run


@flow(name="anlle-flow", persist_result=False)
def anlle_flow(
    config: str, overrides: dict[str, Any] | None = None, store: str | None = None
) -> RunRecord:
    """Embed a data set, computing only what the store does not hold yet.

    Args:
        config: A preset's name, a TOML file or a data path.
        overrides: Settings to change, such as {"neighbors.k": 12}.
        store: The store's folder.
    """
    end_with_serve()
    omit_needless_tracebacks()
    settings = load_config(config, overrides)
    with (
        terminal_progress() as bars,
        Pipeline(settings, store_path(store), progress := ProgressArtifacts(also=bars)) as pipeline,
    ):
        done: dict[Step, State[Any]] = {}
        for step in pipeline.steps:
            # Called, not submitted: a step uses every core, and Ctrl-C reaches only this thread.
            done[step] = ensure.with_options(name=step.name, task_run_name=step.label)(
                quote(pipeline),
                quote(step),
                wait_for=[done[need] for need in pipeline.needs(step)],
                return_state=True,
            )
            done[step].result()  # Raises what the step raised.
            progress.complete(step.label)
        try:
            record = pipeline.finish()
        finally:
            # Also if the export fails: the run is recorded, so the next raises nothing again.
            if pipeline.record.state == "finished":
                emit_alerts(pipeline.record)
    note_finished(record)
    if pipeline.repeated:
        progress.withdraw()
        get_run_logger().info("Nothing has changed since run %s", record.run)
    else:
        publish_results(Run(pipeline.store, record))
        get_run_logger().info("Results\n%s", summary_text(record))
    return record


@store_task
def ensure(pipeline: Pipeline, step: Step) -> State[StageOutcome]:
    """Compute one step, unless the store has it."""
    outcome = pipeline.ensure(step)
    return Completed(name="Cached" if outcome.status == "cached" else "Completed", data=outcome)
