"""A run's results as plain text, for the terminal and for Prefect's log alike."""

from shlex import quote

from anlle.store.locations import location
from anlle.store.records import RunRecord
from anlle.tasks.display.record_text import (
    accuracy_rows,
    alert_lines,
    answer_lines,
    finding_lines,
    headline,
    history_lines,
    reading_lines,
    scored_samples,
    stage_rows,
)
from anlle.tasks.display.text import one_line, printable, text_table
from anlle.tasks.output.folder import published_report


def summary_text(record: RunRecord) -> str:
    answers = answer_lines(record)
    parts = [
        headline(record),
        "\n".join([*answers, *finding_lines(record), *map(one_line, reading_lines(record))]),
    ]
    # Without a map, there is nothing to tell the embedding's figures from.
    whose = " of the embedding" if answers else ""
    if record.error:
        parts.append(f"Error: {one_line(record.error)}")
    parts.append(text_table(stage_rows(record), floats=".2f"))
    parts.append("\n".join(history_lines(record)))
    if (recall := record.metrics.get("recall")) is not None:
        parts.append(f"Recall of the approximate search, on a sample: {recall:.3f}")
    if quality := record.metrics.get("quality"):
        intrinsic = record.metrics["intrinsic_dimension"]
        title = f"Quality{whose} (1 at best); intrinsic dimension {intrinsic:.1f}"
        measures = [{"dimension": int(d), **each} for d, each in quality.items()]
        parts.append(f"{title}\n{text_table(measures, floats='.3f')}")
    if record.config["neighbors"]["supervision"] == "auto" and quality:
        parts.append(f"Supervision chose the strength {record.metrics.get('supervision', 0):g}")
    if rows := accuracy_rows(record):
        title = f"1-NN accuracy (%){whose} on {scored_samples(record)}"
        parts.append(f"{title}\n{text_table(rows, floats='.2f')}")
    parts.append("\n".join(f"Warning: {one_line(warning)}" for warning in record.warnings))
    parts.append("\n".join(alert_lines(record)))
    if record.state == "finished":
        parts.append(_next_steps(record))
    return printable("\n\n".join(part for part in parts if part))


def _next_steps(record: RunRecord) -> str:
    store = location(record.stages[0].path).parent.parent.parent
    where = f"{record.run} --store {quote(str(store))}"
    if report := published_report(record):
        opening = f"Open the report: {report.as_uri()}"
    else:
        opening = f"See the report in a browser: anlle report {where} -o report.html"
    file = "embedding.csv" if "quality" in record.metrics else "results.csv"
    exporting = f"Export them with: anlle export {where} -o {file}"
    listing = [f"List the findings with: anlle findings {where}"] if record.findings else []
    return "\n".join([f"Results are in {store}", *listing, exporting, opening])
