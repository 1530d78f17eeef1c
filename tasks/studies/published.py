"""The paper's experiments on USPS and ORL, with what it left out beside them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean, stdev

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from anlle.tasks.display.figures import legend_beside, panels
from anlle.tasks.output.paper import PUBLISHED_ACCURACY
from anlle.tasks.studies.baseline import BASELINES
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

# Changes to the defaults, the same for every data set.
BEST_WITHOUT_LABELS: Settings = {"features.metric": "gradients", "embedding.method": "npe"}
BEST_WITH_LABELS: Settings = {"features.metric": "gradients", "neighbors.supervision": "auto"}

_ANLLE, _NLE, _BEST_K = "ANLLE", "NLE", "LLE, best k"
# The last three have 12 neighbours.
_CITED = {
    "Robust LLE": "robust",
    "Plain LLE": "knn",
    "Cam-weighted": "cam",
    "Enhanced supervised": "enhanced-supervised",
}
_ACCURACY = "1-NN accuracy (%)"


def _lle(k: int) -> str:
    return f"LLE, k = {k}"


@dataclass(frozen=True)
class Experiment:
    """LLE runs with each of `ks` on the first of the `seeds`, and with `k` on all.

    `published` is the paper's accuracy by method and dimension. Of the methods in `at_best` it
    gives only the highest, without the dimension.
    """

    preset: str
    ks: Sequence[int]
    k: int
    seeds: Sequence[int | None]
    published: Mapping[str, Mapping[int, float]]
    at_best: Mapping[str, float] = field(default_factory=dict)


USPS = Experiment(
    "usps",
    ks=range(5, 61, 5),
    k=25,
    seeds=range(5),
    published={
        _lle(20): {40: 77.25},
        _lle(25): {30: 75.9},
        _lle(30): {50: 77.15, 60: 77.5},
        _BEST_K: {30: 75.9, 40: 77.25, 50: 77.15, 60: 77.5},
        _ANLLE: PUBLISHED_ACCURACY["usps"],
    },
    at_best={_NLE: 83.15},
)
ORL = Experiment(
    "orl",
    ks=(5, 10, 20, 30, 40, 50, 60),
    k=5,
    seeds=(None,),
    published={
        _lle(5): {30: 88.5, 40: 90.0, 50: 91.25, 60: 93.25},
        _lle(60): {30: 84.25, 60: 84.25},
        _BEST_K: {30: 88.5, 40: 90.0, 50: 91.25, 60: 93.25},
        _NLE: {30: 91.0, 40: 91.75, 50: 92.25, 60: 92.5},
        _ANLLE: PUBLISHED_ACCURACY["orl"],
    },
)


def study_of(experiment: Experiment) -> Study:
    return Study(experiment.preset, list(_trials(experiment)), partial(_conclude, experiment))


def _trials(experiment: Experiment) -> Iterator[Trial]:
    def trial(
        method: str, seed: int | None, settings: Settings, baseline: Baseline | None = None
    ) -> Trial:
        cells = {"method": method, "k": settings.get("neighbors.k"), "seed": seed}
        overrides = {**ADAPTIVE, **settings, "split.seed": seed}
        return Trial(cells, experiment.preset, overrides, baseline)

    for k in experiment.ks:
        if k != experiment.k:
            yield trial(_lle(k), experiment.seeds[0], fixed(k))
    for seed in experiment.seeds:
        yield trial(_lle(experiment.k), seed, fixed(experiment.k))
        yield trial(_NLE, seed, {"neighbors.rule": "nle"})
        yield trial(_ANLLE, seed, {"neighbors.rule": "paper"})
        yield trial("Default rule", seed, {})
        for title, rule in _CITED.items():
            yield trial(title, seed, {"neighbors.rule": rule})
        yield trial("LLE, best features", seed, {"features.metric": "gradients"})
        yield trial("Best without labels", seed, BEST_WITHOUT_LABELS)
        yield trial("Best with labels", seed, BEST_WITH_LABELS)
        for name, title in BASELINES.items():
            yield trial(title, seed, {}, Baseline(name))
        for name in ("raw", "pca"):
            title = f"{BASELINES[name]}, best features"
            yield trial(title, seed, BEST_WITHOUT_LABELS, Baseline(name))


@dataclass(frozen=True)
class _Line:
    """One method's accuracy in each dimension, with its spread over the splits."""

    mean: dict[int, float]
    sd: dict[int, float]
    seconds: float

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "_Line":
        mean, sd = {}, {}
        for d in sorted(set(values(rows, "dims"))):
            splits, folds = values(rows, "accuracy", dims=d), values(rows, "fold_sd", dims=d)
            mean[d] = fmean(splits)
            if len(splits) > 1 or folds:
                sd[d] = stdev(splits) if len(splits) > 1 else folds[0]
        return cls(mean, sd, fmean(values(rows, "train_seconds")))

    def cell(self, d: int) -> str | None:
        spread = f" ± {self.sd[d]:.2f}" if d in self.sd else ""
        return f"{self.mean[d]:.2f}{spread}" if d in self.mean else None


def _conclude(experiment: Experiment, outcomes: Sequence[Outcome]) -> Conclusion:
    rows: list[Row] = [
        row | {"published": experiment.published.get(row["method"], {}).get(row.get("dims", 0))}
        for row in rows_of(outcomes)
    ]
    scored = [row for row in rows if row.get("accuracy") is not None]
    dims = sorted(set(values(scored, "dims")))
    sweep = [row for row in scored if row["k"] and row["seed"] == experiment.seeds[0]]
    sweep = [row for row in sweep if row["method"] == _lle(row["k"])]
    ranked = sorted(sweep, key=lambda row: row["accuracy"])
    groups = {_BEST_K: list({row["dims"]: row for row in ranked}.values())}
    for row in scored:
        if row not in sweep or row["k"] == experiment.k:
            groups.setdefault(row["method"], []).append(row)
    lines = {method: _Line.of(group) for method, group in groups.items() if group}

    splits = f"{len(experiment.seeds)} random splits" if len(experiment.seeds) > 1 else "the folds"
    caption = (
        f"{_ACCURACY}: mean ± standard deviation over {splits}. As in the paper, the best k is "
        "picked on the test rows."
    )
    figures = {
        "lle-over-k": _over_k(experiment, sweep),
        "comparison": _comparison(experiment, lines),
        "all-methods": _all_methods(experiment, lines, splits),
    }
    return Conclusion(rows, caption, list(_summary(experiment, lines, dims)), figures)


def _summary(experiment: Experiment, lines: Mapping[str, _Line], dims: list[int]) -> Iterator[Row]:
    for method, line in lines.items():
        published = experiment.published.get(method, {})
        told = " / ".join(f"{published[d]:g}" if d in published else "-" for d in dims)
        if method in experiment.at_best:
            told = f"{experiment.at_best[method]:g} at best"
        yield {
            "method": method,
            **{f"d = {d}": line.cell(d) for d in dims},
            "published": told if published or method in experiment.at_best else None,
            "seconds to train": round(line.seconds, 2),
        }


def _over_k(experiment: Experiment, sweep: Sequence[Row]) -> Figure:
    """The paper's figures 2 and 5."""
    figure, ((axes,),) = panels(1, 1, (7.5, 4.2))
    sweep = sorted(sweep, key=lambda row: row["k"])
    for number, d in enumerate(sorted(set(values(sweep, "dims")))):
        ks, accuracy = (values(sweep, column, dims=d) for column in ("k", "accuracy"))
        axes.plot(ks, accuracy, "o-", color=f"C{number}", label=f"d = {d}")
        told = [row for row in sweep if row["dims"] == d and row["published"]]
        axes.plot(values(told, "k"), values(told, "published"), "x", color=f"C{number}")
    axes.plot([], [], "kx", label="published")
    axes.set(xlabel="Neighbours, k", ylabel=_ACCURACY, xticks=experiment.ks)
    axes.set_title(f"LLE on {experiment.preset.upper()}")
    legend_beside(axes)
    return figure


def _comparison(experiment: Experiment, lines: Mapping[str, _Line]) -> Figure:
    """The paper's figures 3 and 6."""
    figure, ((axes,),) = panels(1, 1, (7.5, 4.2))
    for number, method in enumerate((_BEST_K, _NLE, _ANLLE)):
        color, label = f"C{number}", f"{method}, published"
        if line := lines.get(method):
            axes.plot(list(line.mean), list(line.mean.values()), "o-", color=color, label=method)
            axes.set_xticks(list(line.mean))
        if told := experiment.published.get(method):
            axes.plot(list(told), list(told.values()), "x--", color=color, label=label)
        if best := experiment.at_best.get(method):
            axes.axhline(best, linestyle=":", color=color, label=f"{label} best")
    axes.set(xlabel="Dimension, d", ylabel=_ACCURACY)
    axes.set_title(f"LLE, NLE and ANLLE on {experiment.preset.upper()}")
    legend_beside(axes)
    return figure


def _all_methods(experiment: Experiment, lines: Mapping[str, _Line], splits: str) -> Figure:
    figure, ((accuracy, seconds),) = panels(1, 2, (11, 6), sharey=True, width_ratios=(3, 1))
    dims = sorted({d for line in lines.values() for d in line.mean})
    for number, d in enumerate(dims):
        _dots(accuracy, list(lines.values()), d, 0.7 * (number + 0.5) / len(dims) - 0.35)
    accuracy.set_yticks(range(len(lines)), list(lines))
    accuracy.set_xlabel(f"{_ACCURACY}, ± standard deviation over {splits}")
    accuracy.invert_yaxis()
    seconds.barh(range(len(lines)), [line.seconds for line in lines.values()], color="0.6")
    seconds.set_xlabel("Seconds to train")
    figure.suptitle(f"Every method on {experiment.preset.upper()}")
    figure.legend(loc="outside lower center", ncols=len(dims), frameon=False)
    return figure


def _dots(axes: Axes, lines: Sequence[_Line], d: int, offset: float) -> None:
    shown = {place + offset: line for place, line in enumerate(lines) if d in line.mean}
    means, spreads = zip(
        *((each.mean[d], each.sd.get(d, 0)) for each in shown.values()), strict=True
    )
    axes.errorbar(means, list(shown), xerr=spreads, fmt="o", ms=4, lw=1, label=f"d = {d}")
