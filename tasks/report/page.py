"""Putting the page together."""

from base64 import b64encode
from dataclasses import asdict
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, StrictUndefined
from plotly.offline import get_plotlyjs

from anlle.lle_ops.errors import InputError
from anlle.lle_ops.neighbors.largest_weights import LargestWeights
from anlle.store.files import write_text
from anlle.tasks.display.record_text import (
    accuracy_rows,
    answer_lines,
    history_lines,
    reading_lines,
    suggestion_figures,
)
from anlle.tasks.report import charts
from anlle.tasks.report.findings import galleries_of
from anlle.tasks.report.points import Points
from anlle.tasks.report.thumbnails import draw_thumbnails
from anlle.tasks.results.answers import with_answers
from anlle.tasks.results.run import Run

# Thumbnails get what the scripts and the points leave of this. The rest of 25 MB is for the text.
_PAGE_BYTES = 23_000_000
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 8, 24
_NEIGHBOR_VALUES = 600_000
_MOST_SKIPPED = 500
_SCRIPTS = ("data.js", "colours.js", "map.js", "panel.js", "charts.js", "main.js")


def write_report(run: Run, path: Path) -> None:
    page = render(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, page)


def render(run: Run, picture_urls: list[str] | None = None) -> str:
    """The page. `picture_urls` has a relative URL for each of `run.ids`; None embeds thumbnails."""
    if run.record.state != "finished":
        raise InputError(
            f"Run {run.record.run} has not finished (it is {run.record.state}), so it has no "
            f"report. `anlle inspect {run.record.run}` shows how far it got."
        )
    record, table = run.record, run.samples()
    most = min(max(_NEIGHBOR_VALUES // len(table), _FEWEST_NEIGHBORS), _MOST_NEIGHBORS)
    strongest = LargestWeights.of(run.neighbor_weights(), run.rows, most)
    galleries = galleries_of(run)
    featured = [i for gallery in galleries for case in gallery.cases for i in case.inputs[:3]]
    points = Points(run, table, strongest, np.array(featured, int))

    scripts = [get_plotlyjs(), "\n".join(map(_asset, _SCRIPTS))]
    packed = points.packed()
    room = _PAGE_BYTES - sum(map(len, [*scripts, *packed.values()]))
    thumbnails, n_pictured = _thumbnails(points, room)
    accuracy, answered = accuracy_rows(record), with_answers(run).record

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"grouped": "{:,}".format, "asdict": asdict}
    return environment.from_string(_asset("report.html.jinja")).render(
        run=run,
        record=record,
        history=history_lines(record),
        figures=suggestion_figures(answered),
        answers=[*answer_lines(answered), *reading_lines(record)],
        accuracy=accuracy,
        points=points,
        n_pictured=n_pictured,
        galleries=galleries,
        scores=[charts.accuracy_chart(run), charts.confusion_chart(run)] if accuracy else [],
        diagnostics=[charts.spectrum_chart(run), charts.timing_chart(run)],
        trend=charts.trend_charts(run),
        skipped=record.skipped[:_MOST_SKIPPED],
        data=packed | {"thumbnails": thumbnails},
        style=_asset("report.css"),
        scripts=scripts,
        policy=_policy(scripts),
    )


def _thumbnails(points: Points, room: int) -> tuple[dict[str, Any] | None, int]:
    """What `Thumbnails` in data.js reads, and how many points it has a picture of."""
    rows = points.run.rows
    wanted = pd.Index(pd.unique(rows[points.ranked]))
    # Each point's slot costs up to seven characters.
    drawn = draw_thumbnails(points.run, wanted.to_numpy(), room - 7 * len(points.samples))
    if drawn is None:
        return None, 0
    slots = wanted[: drawn.count].get_indexer(pd.Index(rows[points.samples]))
    return asdict(drawn) | {"slots": slots.tolist()}, int((slots >= 0).sum())


def _policy(scripts: list[str]) -> str:
    """No request of any kind, and no script but these. Plotly's WebGL code needs `eval`."""
    hashes = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{each}'" for each in hashes)
    return (
        f"default-src 'none'; script-src {allowed} 'unsafe-eval'; style-src 'unsafe-inline'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )


def _asset(name: str) -> str:
    return (files("anlle.tasks.report") / "assets" / name).read_text(encoding="utf-8")
