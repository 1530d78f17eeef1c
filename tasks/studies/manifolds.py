"""Every method on the four surfaces, and on a tall noisy roll beside scikit-learn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.registry import METHODS
from anlle.lle_ops.scores.surfaces import SURFACES, Surface
from anlle.tasks.display.figures import panels
from anlle.tasks.sources.datasets.named import surface_of
from anlle.tasks.studies.baseline import PEERS
from anlle.tasks.studies.study import (
    ADAPTIVE,
    Baseline,
    Conclusion,
    Outcome,
    Row,
    Settings,
    Study,
    Trial,
    fixed,
    rows_of,
    values,
)

_K, _TALL_K = 8, 30
_TALL = "tall-roll"
_TALL_SOURCE = {"source.samples": 500, "source.height": 83.0, "source.noise": 0.1}


@dataclass(frozen=True)
class Manifolds:
    """Adaptive LTSA runs on `n_seeds` samplings of each surface, and all else on the first."""

    surfaces: Sequence[str] = tuple(SURFACES)
    methods: Sequence[str] = tuple(METHODS.entries)
    samples: int = 1000
    n_seeds: int = 10


def study_of(plan: Manifolds) -> Study:
    return Study("manifolds", list(_trials(plan)), _conclude)


def _trials(plan: Manifolds) -> Iterator[Trial]:
    for surface in plan.surfaces:
        source = {"source.dataset": surface, "source.samples": plan.samples}
        for method in plan.methods:
            yield _trial(surface, method, f"k = {_K}", {**source, **fixed(_K)})
            for seed in range(plan.n_seeds if method == "ltsa" else 1):
                yield _trial(surface, method, "adaptive", {**source, **ADAPTIVE}, seed)
            if method == "lle":
                yield _trial(surface, method, "paper", source | {"neighbors.rule": "paper"})
    for method in (method for method in plan.methods if method in PEERS):
        yield _trial(_TALL, method, "adaptive", {**_TALL_SOURCE, **ADAPTIVE})
        yield _trial(_TALL, method, f"k = {_TALL_K}", {**_TALL_SOURCE, **fixed(_TALL_K)})
        cells = {"surface": _TALL, "method": method, "neighbors": f"k = {_TALL_K}, scikit-learn"}
        yield Trial(cells | {"seed": 0}, "swiss-roll", _TALL_SOURCE, Baseline(method, _TALL_K))


def _trial(surface: str, method: str, neighbors: str, settings: Settings, seed: int = 0) -> Trial:
    cells = {"surface": surface, "method": method, "neighbors": neighbors, "seed": seed}
    return Trial(cells, "swiss-roll", {**settings, "embedding.method": method, "source.seed": seed})


def _conclude(outcomes: Sequence[Outcome]) -> Conclusion:
    rows = rows_of(outcomes)
    first: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        if outcome.trial.cells["seed"] == 0:
            first.setdefault(outcome.trial.cells["surface"], []).append(outcome)
    methods = list(dict.fromkeys(values(rows, "method")))
    summary = []
    for method in methods:
        for neighbors in dict.fromkeys(values(rows, "neighbors", method=method)):
            line: Row = {"method": method, "neighbors": neighbors}
            for surface in first:
                r2 = values(rows, "r2", surface=surface, method=method, neighbors=neighbors)
                line[surface] = round(median(r2), 3) if r2 else None
            summary.append(line)
    caption = (
        "R² against the true coordinates. Adaptive LTSA on the four surfaces is the median of "
        f"{len(set(values(rows, 'seed')))} seeds; all else is seed 0."
    )
    figures = {surface: _gallery(surface, own) for surface, own in first.items()}
    return Conclusion(rows, caption, summary, figures)


def _gallery(name: str, outcomes: Sequence[Outcome]) -> Figure:
    """The surface, and its maps: a column for each method, a row for each kind of neighbourhood."""
    surface = surface_of(outcomes[0].trial.config().source)
    cells = [outcome.trial.cells for outcome in outcomes]
    columns, kinds = (list(dict.fromkeys(values(cells, key))) for key in ("method", "neighbors"))
    figure, grid = panels(
        len(kinds), len(columns) + 1, (2.2 * len(columns) + 2.6, 2.2 * len(kinds))
    )
    for axes in figure.axes:
        axes.set_axis_off()
    _draw_surface(figure, grid[0][0], surface)
    _draw_map(grid[1][0], "true coordinates", surface.truth, surface)
    for outcome, cell in zip(outcomes, cells, strict=True):
        axes = grid[kinds.index(cell["neighbors"])][columns.index(cell["method"]) + 1]
        score = f"R² = {outcome.scores[0]['r2']:.2f}" if outcome.scores else "no result"
        _draw_map(axes, f"{cell['method']}, {cell['neighbors']}\n{score}", outcome.map, surface)
    figure.suptitle(f"{name}, {len(surface.points):,} points")
    return figure


def _draw_surface(figure: Figure, place: Axes, surface: Surface) -> None:
    axes = figure.add_subplot(place.get_subplotspec(), projection="3d", elev=12, azim=-75)
    axes.scatter(*surface.points.T, c=surface.truth[:, 0], s=3, cmap="turbo")
    axes.set_axis_off()


def _draw_map(axes: Axes, title: str, coordinates: Array | None, surface: Surface) -> None:
    axes.set_title(title, fontsize="medium")
    if coordinates is not None:
        axes.scatter(coordinates[:, 0], coordinates[:, 1], c=surface.truth[:, 0], s=3, cmap="turbo")
