"""The charts around the map, as Plotly's JSON. Their common style is in charts.js."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from anlle.tasks.display.record_text import accuracy_rows
from anlle.tasks.results.run import Run
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.view import View

_BLUE, _ORANGE, _GREY, _PALE = "#2563c9", "#d9730d", "#667085", "#c3cad6"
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
    caption = "Nearest-neighbour accuracy in the embedding, on the raw features, and after PCA."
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


def trend_charts(run: Run) -> list[Chart]:
    """Over the finished runs of this name that the store still has, up to this one."""
    own = (r for r in run.store.runs if r.name == run.record.name and r.state == "finished")
    records = list(islice((r for r in own if r.run <= run.record.run), _MOST_RUNS))[::-1]
    if len(records) < 2:
        return []
    numbers = list(range(1, len(records) + 1))
    span = f"{records[0].started:%Y-%m-%d %H:%M} to {records[-1].started:%Y-%m-%d %H:%M} UTC"
    caption, xaxis = f"{len(records)} runs, from {span}.", _counting_axis("run", len(records))
    sizes = _line("samples", numbers, [r.n_samples for r in records], _BLUE, ",")
    sizes |= {"text": [r.run for r in records], "hovertemplate": "%{y:,} in %{text}<extra></extra>"}
    layout = {"xaxis": xaxis, "yaxis": _axis("samples", rangemode="tozero")}
    charts = [Chart("Samples over the runs", caption, [sizes], layout)]
    scores = [(accuracy_rows(record) or [{}])[-1] for record in records]
    if any(scores):
        data = [
            _line(name, numbers, [s.get(name) for s in scores], _SERIES[name]) for name in _SERIES
        ]
        layout = {"xaxis": xaxis, "yaxis": _axis("accuracy (%)")}
        charts.append(
            Chart("Accuracy over the runs", "In each run's largest dimension.", data, layout)
        )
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
