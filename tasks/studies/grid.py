"""A user's own study: a config file whose `[grid]` table lists the values to combine."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from textwrap import fill
from typing import Any

from matplotlib.figure import Figure

from anlle.configs.loading import config_keys, flatten, read_file
from anlle.lle_ops.errors import InputError, unknown
from anlle.tasks.display.figures import panels
from anlle.tasks.display.text import printable
from anlle.tasks.sources.opening import open_source
from anlle.tasks.studies.baseline import BASELINES
from anlle.tasks.studies.study import (
    Baseline,
    Conclusion,
    Outcome,
    Row,
    Study,
    Trial,
    rows_of,
    values,
)

MOST_TRIALS = 1_000

_MOST_SHOWN = 40
# A baseline is run once for each combination of these.
_DATA_KEYS = ("source.", "features.", "split.", "embedding.dims")
_VARIABLE_KEYS = (*_DATA_KEYS, "neighbors.", "weights.", "embedding.")
# In the order in which they are preferred for ranking.
_SCORES = {"accuracy": "1-NN accuracy (%)", "r2": "R²", "trustworthiness": "Trustworthiness"}
_MEASURES = _SCORES | {"train_seconds": "Seconds to train"}


def study_of(path: Path) -> Study:
    preset, document = read_file(path)
    lists = _lists(document.pop("grid", None), path)
    baselines = list(dict.fromkeys(map(str, lists.pop("baselines", []))))
    for name in baselines:
        if name not in BASELINES:
            raise unknown("baseline", name, BASELINES)
    base = Trial({}, preset, flatten(document), folder=path.parent)
    trials, valid = _trials(base, lists)
    return Study(path.stem, [*trials, *_baselines(valid, baselines)], _conclude)


def _lists(table: object, path: Path) -> dict[str, list[Any]]:
    if not isinstance(table, dict) or not table:
        raise InputError(
            f"{path} needs a [grid] table of the values to try, such as neighbors.k = [5, 10, 20]."
        )
    lists, known = flatten(table), [*config_keys(), "baselines"]
    for key, options in lists.items():
        if key not in known:
            raise unknown("grid key", key, known)
        if not key.startswith((*_VARIABLE_KEYS, "baselines")):
            raise InputError(f"grid.{key} changes no result. Set it once, outside [grid].")
        if not isinstance(options, list) or not options:
            raise InputError(f"grid.{key} must be a list of one or more values, not {options!r}.")
    size = math.prod(len(options) for key, options in lists.items() if key != "baselines")
    if size > MOST_TRIALS:
        raise InputError(
            f"The grid has {size:,} combinations; the limit is {MOST_TRIALS:,}. Shorten its lists."
        )
    return lists


def _trials(base: Trial, lists: dict[str, list[Any]]) -> tuple[list[Trial], list[Trial]]:
    """The distinct combinations, and those of them that are valid configs.

    One that is refused gets a row that says why. But a value that counts in none is a mistake.
    """
    trials: dict[str, Trial] = {}
    valid: dict[str, Trial] = {}
    objections: dict[tuple[str, str], str] = {}
    for chosen in product(*lists.values()):
        trial = _with(base, cells := dict(zip(lists, chosen, strict=True)))
        try:
            config = trial.config()
        except InputError as error:
            if not lists:
                raise
            reasons = dict.fromkeys(cells, str(error))
        else:
            open_source(config)
            reasons = {warning.split()[0]: warning for warning in config.idle_settings()}
            trial = _with(base, {key: None if key in reasons else cells[key] for key in cells})
            valid[trial.label] = trial
        trials[trial.label] = trial
        for key, value in cells.items():
            if key not in reasons:
                objections[key, repr(value)] = ""
            else:
                objections.setdefault((key, repr(value)), reasons[key])
    for (key, value), reason in objections.items():
        if reason:
            raise InputError(reason if not valid else f"grid.{key} = {value}: {reason}")
    return list(trials.values()), list(valid.values())


def _with(base: Trial, cells: Row) -> Trial:
    # TOML has no null, so the word unsets a key, as it does after --set.
    settings = {key: None if value == "null" else value for key, value in cells.items()}
    return replace(base, cells=cells, overrides={**base.overrides, **settings})


def _baselines(trials: Sequence[Trial], names: Sequence[str]) -> Iterator[Trial]:
    distinct: dict[str, Trial] = {}
    for trial in trials:
        cells = {key: value for key, value in trial.cells.items() if key.startswith(_DATA_KEYS)}
        distinct.setdefault(repr(cells), replace(trial, cells=cells))
    for trial, name in product(distinct.values(), names):
        yield replace(trial, cells=trial.cells | {"baseline": name}, baseline=Baseline(name))


def _conclude(outcomes: Sequence[Outcome]) -> Conclusion:
    keys = dict.fromkeys(key for outcome in outcomes for key in outcome.trial.cells)
    rows = [keys | row for row in rows_of(outcomes)]
    measures = [measure for measure in _MEASURES if values(rows, measure)]
    score = next((measure for measure in measures if measure in _SCORES), None)

    def merit(row: Row) -> float:
        return -math.inf if score is None or row.get(score) is None else float(row[score])

    finished = [outcome for outcome in outcomes if outcome.scores]
    shown = sorted(finished, key=lambda each: -max(map(merit, each.rows)))[:_MOST_SHOWN]
    best = [max(outcome.rows, key=merit) for outcome in shown]
    summary = [{key: row.get(key) for key in (*keys, "dims", *measures)} for row in best]
    order = f", by {score} in their best dimension" if score else ""
    caption = f"{len(shown)} of {len(outcomes)} trials{order}."
    return Conclusion(rows, caption, summary, {"grid": _figure(shown, measures)})


def _figure(outcomes: Sequence[Outcome], measures: Sequence[str]) -> Figure:
    labels = [fill(printable(each.trial.label)[:150] or "the config", 55) for each in outcomes]
    line_height = 0.12 + 0.16 * max(len(label.splitlines()) for label in labels)
    inches = (4 + 3 * len(measures), 1.5 + line_height * len(outcomes))
    figure, (row_of_axes,) = panels(1, len(measures), inches, sharey=True)
    rows = [row | {"place": i} for i, outcome in enumerate(outcomes) for row in outcome.scores]
    dims = sorted(set(values(rows, "dims")))
    for axes, measure in zip(row_of_axes, measures, strict=True):
        known = [row for row in rows if row.get(measure) is not None]
        for d in dims:
            scores, places = (values(known, column, dims=d) for column in (measure, "place"))
            axes.plot(scores, places, "o", alpha=0.8, label=f"d = {d}")
        axes.set_xlabel(_MEASURES[measure])
    first = row_of_axes[0]
    # Without `parse_math`, a path with two dollar signs would be set as a formula.
    first.set_yticks(range(len(labels)), labels, fontsize="small", parse_math=False)
    first.set_ylim(len(labels) - 0.5, -0.5)
    row_of_axes[-1].set_xlim(left=0)
    figure.legend(handles=first.lines, loc="outside upper center", ncols=8, frameon=False)
    return figure
