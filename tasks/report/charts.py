"""The charts around the map, as Plotly's JSON. Their common style is in charts.js."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from anlle.store.records import RunRecord
from anlle.tasks.checks.registry import CHECKS, fault_kinds
from anlle.tasks.display.record_text import accuracy_rows
from anlle.tasks.results.run import Run
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.view import View

_BLUE, _ORANGE, _GREY, _PALE = "#3b78dd", "#d9730d", "#7b8496", "#b3bbc9"
_OF_KINDS = (_BLUE, _ORANGE, "#12a06e", "#c565ad", _GREY)
_SERIES = {"embedding": _BLUE, "raw features": _GREY, "PCA": _ORANGE}
_MOST_COMPONENTS = 5
_MOST_RUNS = 100


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    data: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)


def accuracy_chart(run: Run) -> Chart:
    rows, title = accuracy_rows(run.record), "Accuracy by dimension"
    caption = "How often the nearest training sample has the right label, in each of three spaces."
    dims = [row["dimension"] for row in rows]
    if len(rows) == 1:
        bars = _bars(list(_SERIES), [rows[0][name] for name in _SERIES], "%{x:.2f}%")
        bars["marker"] = {"color": list(_SERIES.values())}
        layout = {"xaxis": _axis(f"accuracy (%) at d = {dims[0]}", range=[0, 118], dtick=25)}
        return Chart(title, caption, [bars], layout | {"yaxis": _BAR_NAMES})
    data = [_line(name, dims, [row[name] for row in rows], _SERIES[name]) for name in _SERIES]
    layout = {"xaxis": _axis("dimension", tickvals=dims), "yaxis": _axis("accuracy (%)")}
    return Chart(title, caption, data, layout)


def spectrum_chart(run: Run) -> Chart:
    eigen = EigenView.of(run)
    parts, data = eigen.values(None)[:], []
    for number, values in enumerate(parts[:_MOST_COMPONENTS]):
        at = np.flatnonzero(values > 0)
        name = f"component {number + 1}" if len(parts) > 1 else "eigenvalue"
        colour = _PALE if number else _BLUE
        data.append(_line(name, (at + 1).tolist(), values[at].tolist(), colour, ".3g"))
    caption = (
        "The smallest eigenvalues of M. One far below the rest often means that a coordinate "
        "only sets a few samples apart."
    )
    if len(parts) > _MOST_COMPONENTS:
        caption += f" The first {_MOST_COMPONENTS} of {len(parts):,} components are shown."
    ticks = {"exponentformat": "power", "minorloglabels": "complete", "nticks": 5}
    layout = {
        "xaxis": _counting_axis("eigenvector", parts.shape[1]),
        "yaxis": _axis("eigenvalue", type="log", **ticks),
    }
    return Chart("Spectrum", caption, data, layout)


def timing_chart(run: Run) -> Chart:
    spent, saved = ({stage.name: 0.0 for stage in run.record.stages} for _ in range(2))
    for stage in run.record.stages:
        if stage.status == "cached":
            saved[stage.name] += View(run.store, run.store.stage(stage.name, stage.key)).seconds
        else:
            spent[stage.name] += stage.seconds
    totals = [spent[name] + saved[name] for name in spent]
    bars = _bars(list(spent), totals, "%{x:.2f} s")
    bars["marker"] = {"color": [_BLUE if seconds else _PALE for seconds in spent.values()]}
    caption = "Seconds in each stage."
    if any(saved.values()):
        caption += " Grey stages were cached, and show what they took when they were computed."
    layout = {"xaxis": _axis("seconds", range=[0, 1.25 * max(totals)]), "yaxis": _BAR_NAMES}
    return Chart("Stage timings", caption, [bars], layout)


def recent_runs(run: Run) -> list[RunRecord]:
    """The finished runs of this name that the store still has, from this one back."""
    own = (r for r in run.store.runs if r.name == run.record.name and r.state == "finished")
    return [run.record, *islice((r for r in own if r.run < run.record.run), _MOST_RUNS - 1)]


def trend_charts(newest_first: list[RunRecord]) -> list[Chart]:
    if len(records := newest_first[::-1]) < 2:
        return []
    times = [f"{each.started:%Y-%m-%d %H:%M:%S.%f}" for each in records]

    def over_time(title: str, caption: str, unit: str, lines: list[dict[str, Any]]) -> Chart:
        yaxis = _axis(unit, rangemode="normal" if "%" in unit else "tozero")
        return Chart(title, caption, lines, {"xaxis": _axis("UTC", type="date"), "yaxis": yaxis})

    counts = {k: [(r.findings or {}).get(k) for r in records] for k in fault_kinds()}
    lines = [
        _line(CHECKS[kind].title, times, each, _OF_KINDS[number % len(_OF_KINDS)], ",")
        for number, (kind, each) in enumerate(counts.items())
        if any(each)
    ]
    sizes = [_line("inputs", times, [each.n_samples for each in records], _BLUE, ",")]
    charts = []
    if lines:
        charts.append(over_time("Findings", "The inputs that had each kind.", "inputs", lines))
    charts.append(over_time("Size", "The inputs of each run.", "inputs", sizes))
    shares = [each.metrics.get("suggested_accuracy") for each in records]
    if any(shares):
        line = _line("accuracy", times, [each and 100 * each for each in shares], _BLUE)
        charts.append(over_time("Accuracy", "Of the suggested labels.", "accuracy (%)", [line]))
    return charts


_BAR_NAMES = {"autorange": "reversed", "showgrid": False, "ticklabelstandoff": 6, "dtick": 1}


def _line(name: str, x: list[Any], y: list[Any], colour: str, shown: str = ".2f") -> dict[str, Any]:
    line = {"color": colour, "dash": "dash" if colour == _GREY else "solid"}
    return {"name": name, "x": x, "y": y, "mode": "lines+markers", "line": line} | {
        "yhoverformat": shown
    }


def _bars(names: list[str], values: list[Any], text: str) -> dict[str, Any]:
    bars = {"type": "bar", "orientation": "h", "y": names, "x": values, "hoverinfo": "skip"}
    return bars | {"texttemplate": text, "textposition": "outside", "cliponaxis": False}


def _axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": title}, **options}


def _counting_axis(title: str, count: int) -> dict[str, Any]:
    return _axis(title, dtick=1) if count <= 10 else _axis(title)
