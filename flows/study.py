"""A study as a flow: one Prefect task for each trial."""

from base64 import b64encode
from functools import partial
from pathlib import Path

from prefect import State, flow, get_run_logger
from prefect.artifacts import create_image_artifact, create_table_artifact
from prefect.states import Completed

from anlle.flows.artifacts import artifact_key, as_text
from anlle.flows.logs import omit_needless_tracebacks
from anlle.flows.steps import call, store_task
from anlle.store.store import store_path
from anlle.tasks.display.progress import Progress, terminal_progress
from anlle.tasks.display.text import printable
from anlle.tasks.studies.opening import open_study
from anlle.tasks.studies.results import Results, checked_folder, write_results
from anlle.tasks.studies.running import numbered, run_trial
from anlle.tasks.studies.study import Outcome, Trial


@flow(name="anlle-study", persist_result=False)
def study_flow(study: str, output: str | None = None, store: str | None = None) -> Results:
    """Run a study's trials, computing only what the store does not hold yet.

    Args:
        study: A study's name, or a TOML file with a [grid] table.
        output: The folder for the table and the figures.
        store: The store's folder.
    """
    omit_needless_tracebacks()
    opened, path = open_study(study), store_path(store)
    folder = checked_folder(opened, output, path)
    outcomes: list[Outcome] = []
    with terminal_progress() as progress:
        for number, trial in enumerate(opened.trials, start=1):
            # Not a string, whose braces Prefect would take for a template.
            label = partial(printable, trial.label or "trial")
            named = attempt.with_options(name="trial", task_run_name=label)
            outcomes.append(call(named, trial, path, numbered(progress, opened, number)).result())
    results = write_results(opened, outcomes, folder)
    _publish(results)
    get_run_logger().info("Results\n%s", printable(results.text()))
    return results


@store_task
def attempt(trial: Trial, store: Path, progress: Progress) -> State[Outcome]:
    outcome = run_trial(trial, store, progress)
    name = "Refused" if outcome.error else "Cached" if outcome.cached else "Completed"
    return Completed(name=name, message=outcome.error, data=outcome)


def _publish(results: Results) -> None:
    table = [
        {key: as_text(cell) if isinstance(cell, str) else cell for key, cell in row.items()}
        for row in results.summary
    ]
    description = f"Study {as_text(results.name)}. {results.caption}"
    create_table_artifact(table, key=artifact_key("study", results.name), description=description)
    for path in map(Path, results.figures):
        encoded = b64encode(path.read_bytes()).decode()
        create_image_artifact(f"data:image/png;base64,{encoded}", description=as_text(path.stem))
