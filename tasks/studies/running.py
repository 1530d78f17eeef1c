"""Running a study's trials against a store."""

from anlle.configs.schema import Output, Stages
from anlle.lle_ops.errors import ConvergenceError, InputError
from anlle.store.locations import Location
from anlle.tasks.display.progress import Progress
from anlle.tasks.graph import wanted_by
from anlle.tasks.pipeline.fill_record import fill_record
from anlle.tasks.pipeline.loop import Pipeline
from anlle.tasks.results.run import Run
from anlle.tasks.studies import baseline, scores
from anlle.tasks.studies.study import Outcome, Study, Trial

# No config can have a name with a slash, so no run is a trial's predecessor.
_NAME = "study/trial"


def run_trial(trial: Trial, store: Location, progress: Progress = lambda *_: None) -> Outcome:
    """Settings that are refused become the outcome's error. Unreadable data ends the study."""
    pipeline = None
    try:
        changes = {"name": _NAME, "output": Output(), "stages": Stages(targets=("embedding",))}
        config = trial.config().model_copy(update=changes)
        wanted = [baseline.stage_of(trial.baseline)] if trial.baseline else wanted_by(config)
        # Scored under the store's lock: no run refers to these stages, so `gc` may take them.
        with Pipeline(config, store, progress, recorded=False) as pipeline:
            if failure := pipeline.compute(wanted):
                raise failure
            return _scored(trial, pipeline)
    except (InputError, ConvergenceError) as error:
        if pipeline and not pipeline.record.stages:
            raise
        return Outcome(trial, error=str(error))


def _scored(trial: Trial, pipeline: Pipeline) -> Outcome:
    config, run = pipeline.config, Run(pipeline.store, pipeline.record)
    if result := pipeline.facts.result(baseline.BaselineView):
        return scores.of_baseline(trial, config, run, result)
    fill_record(run)
    return scores.of_run(trial, config, run)


def numbered(progress: Progress, study: Study, number: int) -> Progress:
    """Progress whose labels say how far the study is."""
    prefix = f"Trial {number} of {len(study.trials)}"
    progress(prefix, 0, 1)
    return lambda label, done, total: progress(f"{prefix}: {label}", done, total)


def run_trials(
    study: Study, store: Location, progress: Progress = lambda *_: None
) -> list[Outcome]:
    return [
        run_trial(trial, store, numbered(progress, study, number))
        for number, trial in enumerate(study.trials, start=1)
    ]
