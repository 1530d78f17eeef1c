"""Putting the page together."""

import json
import shlex
from base64 import b64encode
from dataclasses import asdict
from hashlib import sha256
from importlib.resources import files
from itertools import chain
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from anlle.store.files import write_text
from anlle.store.locations import Location
from anlle.tasks.display.palette import BLANK, COLOURS, RAMP, SHAPES
from anlle.tasks.display.record_text import (
    accuracy_rows,
    answer_lines,
    history_lines,
    reading_lines,
    suggestion_figures,
)
from anlle.tasks.display.text import one_line
from anlle.tasks.report import charts
from anlle.tasks.report.confusion import Confusion
from anlle.tasks.report.findings import Findings
from anlle.tasks.report.packing import packed_json, packed_text
from anlle.tasks.report.points import Points
from anlle.tasks.report.script import joined_script
from anlle.tasks.report.thumbnails import Thumbnails, draw_thumbnails
from anlle.tasks.results.corrections import corrections_of
from anlle.tasks.results.label_slots import label_slots
from anlle.tasks.results.run import Run
from anlle.tasks.results.stored_run import require_finished
from anlle.tasks.results.table import Table

# Thumbnails get what the scripts and the points leave of this. The rest of 25 MB is for the text.
_PAGE_BYTES = 23_000_000


def write_report(run: Run, path: Location) -> None:
    page = render(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, page)


def render(run: Run, picture_urls: list[str] | None = None) -> str:
    """The page. `picture_urls` has a relative URL for each of `run.ids`; None embeds thumbnails."""
    require_finished(run)
    record, table, findings = run.record, Table(run), Findings(run)
    points = Points(run, table, findings.featured)

    script, plotly = joined_script(), get_plotlyjs()
    packed_plotly = packed_text(plotly)
    data = _settings(run) | {"points": points.packed(), "lists": _lists(findings, points)}
    if picture_urls is None:
        room = _PAGE_BYTES - sum(map(len, [script, packed_plotly, json.dumps(data)]))
        thumbnails, picture_of = _thumbnails(points, room)
    else:
        thumbnails, picture_of = None, [picture_urls[sample] for sample in points.samples]
    data["cells"] = thumbnails and asdict(thumbnails.cells)
    data["pictureOf"] = packed_json(picture_of)
    accuracy = accuracy_rows(record)
    spectrum = [charts.spectrum_chart(run)] if run.has("embedding") else []

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"grouped": "{:,}".format, "asdict": asdict, "one_line": one_line}
    return environment.from_string(_asset("report.html.jinja")).render(
        run=run,
        record=record,
        correct_command=_correct_command(run),
        history=history_lines(record),
        figures=suggestion_figures(record),
        answers=[*answer_lines(record), *filter(None, [";".join(reading_lines(record))])],
        accuracy=accuracy,
        points=points,
        has_pictures=picture_of is not None,
        n_unpictured=picture_of.count(-1) if picture_of else 0,
        scores=[charts.accuracy_chart(run)] if accuracy else [],
        confusion=Confusion.of(table["label"], table["predicted"]) if accuracy else None,
        diagnostics=[*spectrum, charts.timing_chart(run)],
        trend=charts.trend_charts(run),
        data=data,
        sprites=thumbnails.sprites if thumbnails else [],
        style=_asset("report.css"),
        script=script,
        plotly=packed_plotly,
        policy=_policy([script, plotly], has_files=picture_urls is not None),
    )


def _correct_command(run: Run) -> str:
    """The command that merges what the page saves, from any folder and after any later run."""
    where = ["--run", run.record.name, "--store", str(run.store.path)]
    return shlex.join(["anlle", "correct", "corrections.csv", *where])


def _settings(run: Run) -> dict[str, Any]:
    record = run.record
    shapes = [list(chain(*shape)) for shape in SHAPES]
    return {
        "run": record.run,
        # Pending corrections are kept under this, in a storage that all local files may share.
        "collection": sha256(json.dumps([record.name, record.source]).encode()).hexdigest(),
        "palette": {"colours": COLOURS, "shapes": shapes, "blank": BLANK, "ramp": RAMP},
    }


def _lists(findings: Findings, points: Points) -> str:
    run = points.run
    return packed_json(
        {
            "lists": findings.lists(points.of_sample),
            "alerts": findings.alerts(points.of_sample),
            "skipped": [each.model_dump() for each in run.record.skipped],
            "earlier": corrections_of(run),
            "slots": list(label_slots(run).items()),
        }
    )


def _thumbnails(points: Points, room: int) -> tuple[Thumbnails | None, list[Any] | None]:
    """The sprites, and each point's cell in them or -1. Neither for a table."""
    rows = points.run.rows
    wanted = pd.Index(pd.unique(rows[points.ranked]))
    # Each point's cell costs up to five characters.
    drawn = draw_thumbnails(points.run, wanted.to_numpy(), room - 5 * len(points.samples))
    if drawn is None:
        return None, None
    return drawn, wanted[: drawn.count].get_indexer(pd.Index(rows[points.samples])).tolist()


def _policy(scripts: list[str], *, has_files: bool) -> str:
    """No script but these, and no request but for the pictures beside the page."""
    hashes = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{each}'" for each in hashes)
    # Not every browser counts a file on disk as 'self'.
    images = "data: 'self' file:" if has_files else "data:"
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; "
        f"img-src {images}; base-uri 'none'; form-action 'none'"
    )


def _asset(name: str) -> str:
    return (files("anlle.tasks.report") / "assets" / name).read_text(encoding="utf-8")
