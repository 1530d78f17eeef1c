"""All that a run's record says, as the plain text of `anlle inspect`."""

from anlle.store.records import RunRecord
from anlle.tasks.display.record_text import (
    accuracy_table,
    alert_lines,
    answer_lines,
    finding_lines,
    headline,
    history_lines,
    quality_table,
    reading_lines,
    stage_rows,
    warning_lines,
)
from anlle.tasks.display.text import one_line, printable, text_table
from anlle.tasks.output import commands


def details_text(record: RunRecord, where: list[str] | None = None) -> str:
    """Return the text. Its commands find the run by `where`, or else by its id and store."""
    answers = answer_lines(record)
    parts = [
        headline(record),
        "\n".join([*answers, *finding_lines(record), *reading_lines(record)]),
    ]
    # Without a map, there is nothing to tell the embedding's figures from.
    whose = " of the embedding" if answers else ""
    if record.error:
        parts.append(f"Error: {one_line(record.error)}")
    parts.append(text_table(stage_rows(record), floats=".2f"))
    parts.append("\n".join(history_lines(record)))
    if (recall := record.metrics.get("recall")) is not None:
        parts.append(f"Recall of the approximate search, on a sample: {recall:.3f}")
    parts.append(quality_table(record, whose))
    if record.config["neighbors"]["supervision"] == "auto" and record.metrics.get("quality"):
        parts.append(f"Supervision chose the strength {record.metrics.get('supervision', 0):g}")
    parts.append(accuracy_table(record, whose))
    parts.append("\n".join(warning_lines(record.warnings)))
    parts.append("\n".join(alert_lines(record)))
    if record.state == "finished":
        parts.append(
            _next_steps(record, commands.full_arguments(record) if where is None else where)
        )
    return printable("\n\n".join(part for part in parts if part))


def _next_steps(record: RunRecord, where: list[str]) -> str:
    lines = [f"Results are in {commands.store_of(record)}"]
    if record.findings:
        lines.append(f"List the findings with: {commands.command('findings', *where)}")
    lines.append(f"Export them with: {commands.export_command(record, where)}")
    return "\n".join([*lines, commands.report_line(record, where)])
