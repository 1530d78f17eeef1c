"""How much a map of the unevenly sampled sphere depends on k and on the number of samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anlle.tasks.display.figures import legend_beside, panels
from anlle.tasks.studies.study import (
    ADAPTIVE,
    Conclusion,
    Outcome,
    Row,
    Study,
    Trial,
    fixed,
    rows_of,
    values,
)


@dataclass(frozen=True)
class Stability:
    """`ks` are tried on `size` samples, and `sizes` with `k` neighbours."""

    methods: Sequence[str] = ("lle", "ltsa")
    ks: Sequence[int] = (5, 8, 12, 20, 32, 60)
    k: int = 8
    sizes: Sequence[int] = (250, 500, 1000, 2000, 4000)
    size: int = 1000
    n_seeds: int = 3


def study_of(plan: Stability) -> Study:
    return Study("stability", list(_trials(plan)), partial(_conclude, plan))


def _name(k: int | None) -> str:
    return f"k = {k}" if k else "adaptive"


def _trials(plan: Stability) -> Iterator[Trial]:
    for n, seed, method in product(plan.sizes, range(plan.n_seeds), plan.methods):
        source = {"source.dataset": "punctured-sphere", "source.samples": n, "source.seed": seed}
        for k in (*(plan.ks if n == plan.size else [plan.k]), None):
            yield Trial(
                {"method": method, "neighbors": _name(k), "samples": n, "seed": seed},
                "swiss-roll",
                {**source, **(fixed(k) if k else ADAPTIVE), "embedding.method": method},
            )


def _conclude(plan: Stability, outcomes: Sequence[Outcome]) -> Conclusion:
    rows, summary = rows_of(outcomes), []
    for method, k in product(plan.methods, (*plan.ks, None)):
        line: Row = {"method": method, "neighbors": _name(k)}
        for n in plan.sizes:
            r2 = _r2(rows, method, k, n)
            line[f"N = {n}"] = f"{median(r2):.3f} ({min(r2):.3f})" if r2 else None
        summary.append(line)
    caption = f"R² on the punctured sphere: the median (and the worst) of {plan.n_seeds} seeds."
    return Conclusion(rows, caption, summary, {"stability": _figure(plan, rows)})


def _r2(rows: Sequence[Row], method: str, k: int | None, n: int) -> list[float]:
    return values(rows, "r2", method=method, neighbors=_name(k), samples=n)


def _figure(plan: Stability, rows: Sequence[Row]) -> Figure:
    figure, grid = panels(len(plan.methods), 2, (10, 0.6 + 3 * len(plan.methods)), sharey=True)
    for method, (over_k, over_n) in zip(plan.methods, grid, strict=True):
        r2 = partial(_r2, rows, method)
        _band(over_k, "fixed k", {k: r2(k, plan.size) for k in plan.ks})
        _band(over_k, "adaptive", {k: r2(None, plan.size) for k in plan.ks}, marker="")
        over_k.set(title=f"{method}, N = {plan.size:,}", xlabel="Neighbours, k", ylabel="R²")
        _band(over_n, "fixed k", {n: r2(plan.k, n) for n in plan.sizes})
        _band(over_n, "adaptive", {n: r2(None, n) for n in plan.sizes})
        over_n.set(title=f"{method}, k = {plan.k}", xlabel="Samples, N")
    legend_beside(grid[0][1])
    figure.suptitle(f"The punctured sphere: median and range of {plan.n_seeds} seeds")
    return figure


def _band(axes: Axes, label: str, scores: dict[int, list[float]], marker: str = "o") -> None:
    found = {x: r2 for x, r2 in scores.items() if r2}
    low, middle, high = ([of(r2) for r2 in found.values()] for of in (min, median, max))
    (line,) = axes.plot(list(found), middle, marker=marker, label=label)
    axes.fill_between(list(found), low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set_xlim(min(scores) / 1.15, max(scores) * 1.15)
    axes.set_xscale("log")
    axes.set_xticks(list(scores), list(map(str, scores)))
    axes.minorticks_off()
