"""What a run prints when it ends: one screen, for the terminal and for Prefect's log alike.

It tells what the user ran it for. Everything else is in `details.py`, which `anlle inspect` prints.
"""

import textwrap
from collections.abc import Iterable

from anlle.lle_ops.wording import counted
from anlle.store.records import RunRecord
from anlle.store.store import Store
from anlle.tasks.checks.registry import CHECKS, fault_kinds
from anlle.tasks.display.record_text import (
    accuracy_table,
    alert_lines,
    change_lines,
    quality_table,
    reading_lines,
    warning_lines,
)
from anlle.tasks.display.text import one_line, printable, shortened
from anlle.tasks.output import commands
from anlle.tasks.output.details import details_text
from anlle.tasks.output.paper import published_accuracy
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.rates import standing_out
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.results.warnings import without_the_eigenproblem
from anlle.tasks.stages.findings import FindingsView
from anlle.tasks.stages.ingest import IngestView

_WIDTH = 100


def summary_text(record: RunRecord, *, for_log: bool = False) -> str:
    """Return the summary of a finished run whose results are in its store.

    A log is read later and elsewhere, so `for_log` makes every command name the run and the store.
    """
    run = StoredRun(Store(commands.store_of(record)), record)
    where = commands.full_arguments(record) if for_log else commands.short_arguments(record)
    noun = _noun(run)
    # A named data set is run to judge the method, and a collection to learn about its samples.
    is_benchmark = record.config["source"]["dataset"] is not None
    is_embedding_only = list(record.config.get("stages", {}).get("targets", [])) == ["embedding"]
    if is_embedding_only:
        parts = [_beside_the_paper(record), details_text(record, where)]
        return "\n\n".join(filter(None, parts))
    warnings = record.warnings if is_benchmark else without_the_eigenproblem(run)
    faults = [kind for kind in fault_kinds() if noun == "image" or not CHECKS[kind].needs_pictures]
    parts = [
        f"{one_line(record.name)}: {counted(record.n_samples, noun)} (run {record.run})",
        _wrapped([f"Error: {one_line(record.error)}"] if record.error else []),
        *([_beside_the_paper(record), _embedding_table(record)] if is_benchmark else []),
        *(_findings(Cases(run), faults, where) if run.key(FindingsView.stage) else []),
        _wrapped([*alert_lines(record), *change_lines(record)]),
        _wrapped(
            [*reading_lines(record), *_suggestion_lines(record, noun), *warning_lines(warnings)],
            indent=4,
        ),
        _next_commands(record, where),
    ]
    return printable("\n\n".join(filter(None, parts)))


def findings_text(cases: Cases, kinds: list[str]) -> str:
    """Return a line for each of these kinds of finding, with its count in words."""
    noun, width = _noun(cases.run), 2 + max(len(CHECKS[kind].title) for kind in kinds)
    lines = (CHECKS[k].title.ljust(width) + one_line(cases.count_text(k, noun)) for k in kinds)
    return _wrapped(lines, indent=width)


def _findings(cases: Cases, kinds: list[str], where: list[str]) -> list[str]:
    """Return the counts and, if a value of the user's columns has many of the faults, that one."""
    if not (found := standing_out(cases)):
        return [findings_text(cases, kinds)]
    rates, at = found
    value = f"is {shortened(rates.values[at], 40)!r}" if rates.values[at] else "is empty"
    sentence = (
        f"{CHECKS[rates.kind].title} stand out where {rates.column} {value}: "
        f"{rates.rate[at]:.1%} of {counted(rates.judged[at], _noun(cases.run))}, against "
        f"{rates.rate_elsewhere[at]:.1%} elsewhere."
    )
    compare = f"Compare: {commands.command('findings', *where, '--by', rates.column)}"
    return [findings_text(cases, kinds), f"{_wrapped([one_line(sentence)])}\n{one_line(compare)}"]


def _noun(run: StoredRun) -> str:
    """Return what to call one of the run's inputs: an image or a sample."""
    return "image" if len(IngestView.of(run).shape) > 1 else "sample"


def _beside_the_paper(record: RunRecord) -> str:
    """Return the embedding's accuracy at the dimension of the paper's best, beside that one."""
    published, accuracy = published_accuracy(record), record.metrics.get("accuracy")
    if not (published and accuracy):
        return ""
    best = max(published, key=published.__getitem__)
    return (
        f"The embedding's accuracy is {accuracy[str(best)]:.2%} at d = {best}. "
        f"The published one is {published[best]:.2f}%."
    )


def _embedding_table(record: RunRecord) -> str:
    """Return the embedding's accuracy or, where there are no labels to score, its quality."""
    whose = " of the embedding"
    return accuracy_table(record, whose) or quality_table(record, whose)


def _suggestion_lines(record: RunRecord, noun: str) -> list[str]:
    if (accuracy := record.metrics.get("suggested_accuracy")) is None:
        return []
    scored = "labelled" if record.config["split"]["kind"] == "none" else "held-out"
    if (record.findings or {}).get("duplicates"):
        scored = f"distinct {scored}"
    return [
        f"The suggested label agrees with the given one for {accuracy:.1%} of the {scored} {noun}s."
    ]


def _next_commands(record: RunRecord, where: list[str]) -> str:
    lines = [
        f"See the stages and all figures: {commands.command('inspect', *where)}",
        f"Export the results: {commands.export_command(record, where)}",
    ]
    if any((record.findings or {}).values()):
        lines.append(f"List the findings: {commands.command('findings', *where)}")
    return "\n".join([*lines, commands.report_line(record, where)])


def _wrapped(lines: Iterable[str], indent: int = 2) -> str:
    """Return the lines wrapped to the screen. Paths stay whole, so that they can be copied."""
    wrapper = textwrap.TextWrapper(
        _WIDTH, subsequent_indent=" " * indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(map(wrapper.fill, lines))
