"""How far a run got that has not finished."""

from anlle.configs.loading import config_of
from anlle.store.files import changed_at, folders_in, groups_in
from anlle.store.records import RunRecord, Underway
from anlle.store.store import Store
from anlle.tasks.graph import in_running_order, wanted_by
from anlle.tasks.stages.recipe import Step
from anlle.tasks.stages.stage import Facts


def underway(store: Store, record: RunRecord) -> Underway | None:
    """The step at work. Its blocks are counted in the store, as the record trails behind them."""
    step = record.underway
    if step is None or step.key is None:
        return step
    # Each budget cuts its own blocks, in a folder of its own.
    try:
        attempts = folders_in(store.blocks(step.name, step.key))
        newest = max(attempts, key=changed_at, default=None)
        blocks = len(groups_in(newest)) if newest else 0
    except FileNotFoundError:  # The step finished meanwhile.
        blocks = 0
    if not blocks:
        return step
    return step.model_copy(update={"done": blocks, "total": max(step.total, blocks)})


def how_far(step: Underway) -> str:
    if not step.done and step.total <= 1:
        return "no block finished"
    if step.name == "ingest":
        return f"{step.done / max(step.total, 1):.0%} of the source read"
    unit = "samples" if step.name == "features" else "blocks"
    return f"{step.done:,} of {step.total:,} {unit} finished"


def progress_lines(record: RunRecord) -> list[str]:
    if record.outcome == "finished":
        return []
    lines, reached = [], {stage.name for stage in record.stages}
    if step := record.underway:
        reached.add(step.name)
        lines.append(f"{Step(step.name, step.fold).label}: {record.outcome}, {how_far(step)}")
    config = config_of(record.config)
    planned = in_running_order(wanted_by(config), Facts(config))
    if waiting := [stage.name for stage in planned if stage.name not in reached]:
        lines.append(f"Not started: {', '.join(waiting)}")
    return lines


def later_attempt(store: Store, record: RunRecord, name: str | None) -> RunRecord | None:
    """The newest run, of all or of one `name`, if it came after `record` and has not finished."""
    for other in store.runs:
        if other.run <= record.run:
            break
        if name in (None, other.name):
            return None if other.state == "finished" else other
    return None
