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
from anlle.tasks.display.palette import (
    BLANK,
    BLANK_ON_DARK,
    COLOURS,
    COLOURS_ON_DARK,
    RAMP,
    RAMP_ON_DARK,
    SHAPES,
)
from anlle.tasks.display.record_text import (
    accuracy_rows,
    change_lines,
    history_lines,
    reading_lines,
)
from anlle.tasks.display.text import one_line
from anlle.tasks.report import charts
from anlle.tasks.report.classifier import Classifier
from anlle.tasks.report.confusion import Confusion
from anlle.tasks.report.findings import Findings
from anlle.tasks.report.own_columns import rate_tables
from anlle.tasks.report.packing import packed_json, packed_text
from anlle.tasks.report.points import Points
from anlle.tasks.report.script import joined_script
from anlle.tasks.report.thumbnails import Thumbnails, draw_thumbnails, excluded_thumbnails
from anlle.tasks.results.corrections import corrections_of
from anlle.tasks.results.label_slots import label_slots
from anlle.tasks.results.run import Run
from anlle.tasks.results.stored_run import require_finished
from anlle.tasks.results.table import Table
from anlle.tasks.results.warnings import without_the_eigenproblem

# Thumbnails get what the scripts and the points leave of this. The rest of 25 MB is for the text.
_PAGE_BYTES = 23_000_000
_OF_THE_PAPER = ("usps", "orl")


def write_report(run: Run, path: Location) -> None:
    page = render(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, page)


def render(run: Run, picture_urls: list[str] | None = None) -> str:
    """The page. `picture_urls` has a relative URL for each of `run.ids`; None embeds thumbnails."""
    require_finished(run)
    record, table, findings = run.record, Table(run), Findings(run)
    classifier, records = Classifier.of(table), charts.recent_runs(run)
    points = Points(run, table, findings.featured, classifier)
    warnings = without_the_eigenproblem(run)

    script, plotly = joined_script(), get_plotlyjs()
    packed_plotly = packed_text(plotly)
    data = _settings(run) | {"points": points.packed(), "lists": _lists(findings, points, warnings)}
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
        noun="sample" if picture_of is None else "image",
        is_papers=record.config["source"]["dataset"] in _OF_THE_PAPER,
        changes=change_lines(record)[: record.changes is not None],
        embedding_notes=history_lines(record)[record.changes is not None :],
        embedding_warnings=[each for each in record.warnings if each not in warnings],
        read_as=reading_lines(record),
        classifier=classifier,
        rates=rate_tables(findings.cases, points.own_columns.values) if run.has("findings") else [],
        accuracy=accuracy,
        points=points,
        has_pictures=picture_of is not None,
        n_unpictured=picture_of.count(-1) if picture_of else 0,
        scores=[charts.accuracy_chart(run)] if accuracy else [],
        confusion=classifier and Confusion.of(classifier.labels, classifier.guesses),
        spectrum=spectrum,
        timing=charts.timing_chart(run),
        trend=charts.trend_charts(records),
        data=data,
        sprites=thumbnails.sprites if thumbnails else [],
        style=_asset("report.css"),
        script=script,
        plotly=packed_plotly,
        policy=_policy([script, plotly], has_files=picture_urls is not None),
    )


def _settings(run: Run) -> dict[str, Any]:
    record = run.record
    dark = {"colours": COLOURS_ON_DARK, "blank": BLANK_ON_DARK, "ramp": RAMP_ON_DARK}
    store = "--store", str(run.store.path)
    shapes = [list(chain(*shape)) for shape in SHAPES]
    return {
        "run": record.run,
        "hasMap": run.has("map"),
        # Pending corrections are kept under this, in a storage that all local files may share.
        "collection": sha256(json.dumps([record.name, record.source]).encode()).hexdigest(),
        # They work from any folder, and after any later run.
        "correct": shlex.join(
            ["anlle", "correct", "corrections.csv", "--run", record.name, *store]
        ),
        "clean": shlex.join(["anlle", "clean", record.name, "-o", "clean", *store]),
        "palette": {
            "colours": COLOURS,
            "shapes": shapes,
            "blank": BLANK,
            "ramp": RAMP,
            "dark": dark,
        },
    }


def _lists(findings: Findings, points: Points, warnings: list[str]) -> str:
    run = points.run
    return packed_json(
        {
            "lists": findings.lists(points.of_sample),
            "alerts": findings.alerts(points.of_sample),
            "skipped": [each.model_dump() for each in run.record.skipped],
            "warnings": list(map(one_line, warnings)),
            "earlier": corrections_of(run),
            "excludedPictures": list(excluded_thumbnails(run).items()),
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
