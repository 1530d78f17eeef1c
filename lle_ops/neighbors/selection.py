"""From candidates to the graph that is fitted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows, Subset, slices, subset
from anlle.lle_ops.blocks.runner import Block, Job, Runner, joined
from anlle.lle_ops.blocks.samples import FEWEST_SAMPLES
from anlle.lle_ops.neighbors.graph import Components, Graph
from anlle.lle_ops.neighbors.repair import representatives, without_equal_points
from anlle.lle_ops.neighbors.supervision import Supervision
from anlle.lle_ops.registry import RULES
from anlle.lle_ops.rules.base import Rule
from anlle.lle_ops.search.candidates import Candidates, require_measurable, restrict
from anlle.lle_ops.search.intrinsic_dimension import NEIGHBORS, SHEET_DIMENSION, intrinsic_dimension

# Thinning out crowded groups can reveal groups of such groups, but rarely more than once.
_REPAIR_ROUNDS = 4
# An outlier is this many times farther from its nearest than nine samples in ten are from theirs.
_OUTLIER = 10
# Among fewer, a neighbourhood is most of the data, and a low dimension says nothing of its shape.
_FEWEST_ON_A_SHEET = 64
_BATCH_VALUES = 1 << 19


@dataclass(frozen=True)
class Neighborhoods:
    """The neighbour graph that a rule chose, and what was measured on the way.

    `fitted` is the sample behind each graph row; every other array has one entry for each graph
    row. `threshold`, `nearest` and `reach` are distances: where the rule stopped, to the nearest
    neighbour, and the RMS over all neighbours. `dimension` is the intrinsic one. `supervision` is
    the labels' strength; it stretches `threshold` alone. `turned_away` lists the samples that the
    rule did not admit, and `reliability` has an entry for every sample, NaN if it was not rated.
    """

    rule: Rule
    fitted: Array
    graph: Graph
    threshold: Array
    nearest: Array
    reach: Array
    components: Components
    dimension: float
    supervision: float = 0
    turned_away: Array = field(default_factory=lambda: np.empty(0, np.intp))
    reliability: Array | None = None

    @property
    def is_sheet(self) -> bool:
        """Whether the data is a sheet (a two-dimensional surface) or a curve."""
        is_traceable = len(self.fitted) >= _FEWEST_ON_A_SHEET and not self.supervision
        return is_traceable and self.dimension < SHEET_DIMENSION


def make_rule(name: str, **settings: Any) -> Rule:
    """The named rule, with those of `settings` that are set and that it has."""
    kind = RULES.load(name)
    own = {each.name for each in fields(kind)}
    rule: Rule = kind(**{k: v for k, v in settings.items() if k in own and v is not None})
    return rule


def choose_block(
    rule: Rule, queries: Rows, candidates: Candidates, points: Rows, memory: int
) -> dict[str, Array]:
    choice = rule.choose_for(queries, candidates, points, memory)
    return {
        "counts": choice.keep.sum(axis=1, dtype=np.int32),
        "indices": candidates.columns[choice.keep],
        "threshold": choice.threshold,
        "nearest": candidates.distances.min(axis=1),
        "reach": np.sqrt(np.mean(candidates.distances**2, axis=1, where=choice.keep)),
    }


def find_neighborhoods(
    points: Rows,
    known: Candidates,
    rule: Rule,
    runner: Runner,
    among: Array | None = None,
    supervision: Supervision | None = None,
) -> Neighborhoods:
    """The graph in which each sample points to the neighbours that `rule` keeps for it.

    `points` is (n_samples, n_features), and `known` holds the candidates of all of them. Only the
    samples `among` (all by default) may become graph rows. Of those that the metric makes equal,
    one does, and of the rest, those that the rule admits. A rule that repairs also keeps just one
    of each crowded group, and chooses again among what is left. `supervision` comes last, so its
    strength never decides which samples are fitted.
    """
    fitted = np.arange(points.shape[0]) if among is None else among
    if len(distinct := without_equal_points(known, fitted)) >= FEWEST_SAMPLES:
        fitted = distinct
    classes = supervision.classes[fitted] if supervision else np.full(len(fitted), -1)
    nearest = partial(restrict, known, points, fitted, runner=runner)
    admission = rule.admit(subset(points, fitted), nearest, classes, runner)
    reliability = None
    if admission.reliability is not None:
        reliability = np.full(points.shape[0], np.nan)
        reliability[fitted] = admission.reliability
    fitted, turned_away = fitted[admission.is_fitted], fitted[~admission.is_fitted]
    for repairs_left in reversed(range(_REPAIR_ROUNDS)):
        candidates_of = partial(restrict, known, points, fitted, runner=runner)
        found, candidates = _apply(rule, subset(points, fitted), fitted, candidates_of, runner)
        if not (rule.repairs and repairs_left):
            break
        first = representatives(candidates, found.graph, found.components)
        kept = fitted[first == np.arange(len(fitted))]
        if len(kept) == len(fitted):
            break
        fitted = kept
    found = replace(found, turned_away=turned_away, reliability=reliability)
    if supervision is None or not supervision.among(fitted).has_effect:
        return found
    return _supervised(found, candidates, subset(points, fitted), supervision.among(fitted), runner)


def _supervised(
    found: Neighborhoods, plain: Candidates, points: Rows, supervision: Supervision, runner: Runner
) -> Neighborhoods:
    """The same rows with their neighbours chosen again, by label as well."""
    stretch = found.rule.across_classes(points, runner)
    stretched = supervision.candidates(plain, points, runner, stretch)
    blocks = _choose(found.rule, stretched, points, runner)
    graph = Graph.join(blocks)
    # Classes that come apart are what was asked for: one eigenproblem keeps their indicators.
    components = replace(Components.of(graph), component=np.zeros(graph.n_rows, np.int32))
    return replace(
        found,
        graph=graph,
        threshold=joined(blocks, "threshold"),
        components=components,
        supervision=supervision.strength,
    )


def outliers(nearest: Array) -> Array:
    """Which samples lie far from everything, given each one's distance to its nearest."""
    far: Array = nearest > _OUTLIER * np.quantile(nearest, 0.9)
    return far


def _choose(rule: Rule, candidates: Candidates, points: Rows, runner: Runner) -> Sequence[Block]:
    (n, width), budget = candidates.distances.shape, runner.budget

    def job(rows: slice) -> Job:
        queries = Subset(points, np.arange(rows.start, rows.stop))
        return partial(choose_block, rule, queries, candidates[rows], points, budget.job_memory)

    if rule.traits is None:  # Quicker than a job could be sent.
        return [job(batch)() for batch in slices(n, _BATCH_VALUES // width)]
    return runner.run(list(map(job, budget.spans(n, 64 * width))))


def _apply(
    rule: Rule,
    points: Rows,
    fitted: Array,
    candidates_of: Callable[[int | None], Candidates],
    runner: Runner,
) -> tuple[Neighborhoods, Candidates]:
    n = len(fitted)
    probe = rule.width and min(rule.width, NEIGHBORS, n - 1)
    dimension = intrinsic_dimension(candidates_of(probe))
    rule = rule.tuned(n, lambda: dimension)
    candidates = candidates_of(rule.width)
    rule = rule.surveyed(candidates, points, runner)
    blocks = _choose(rule, candidates, points, runner)
    graph = Graph.join(blocks)
    threshold, nearest, reach = (joined(blocks, name) for name in ("threshold", "nearest", "reach"))
    require_measurable(reach)
    components = Components.of(graph)
    found = Neighborhoods(rule, fitted, graph, threshold, nearest, reach, components, dimension)
    return found, candidates
