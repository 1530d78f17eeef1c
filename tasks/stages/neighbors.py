"""The graph that is fitted: each row's neighbours, its threshold and its component."""

from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes, class_of_each
from anlle.lle_ops.valid_settings import (
    GRANTING_RULES,
    LABEL_RULES,
    RULE_SETTINGS,
    TANGENT_METHODS,
    fewest_neighbors,
)
from anlle.tasks.stages.catalog import CatalogView, mention
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.distances import DistancesView
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    Maybe,
    Values,
)
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import LISTED, histogram, quantiles
from anlle.tasks.stages.recipe import Settings
from anlle.tasks.stages.split import Role, SplitView
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS, Facts, Stage
from anlle.tasks.stages.view import HasStages, Inspected, SampleView, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from anlle.lle_ops.neighbors.graph import Graph
    from anlle.lle_ops.neighbors.selection import Neighborhoods
    from anlle.lle_ops.rules.base import Rule


class NeighborsView(SampleView):
    """A stored `Neighborhoods`. `n_fitted` counts its rows and the samples set aside.

    `turned_away` are the hashes of those that the rule did not admit. `reliability` has a row for
    each of `distances`.
    """

    hashes = Hashes("row")
    indptr = Values("row_boundary")
    indices = Values("edge")
    threshold = Values("row")
    nearest = Values("row")
    reach = Values("row")
    component = Values("row")
    closed = Values("row")
    traits = Maybe(Values("row trait"))
    turned_away = Maybe(Hashes("sample_turned_away"))
    reliability = Maybe(Values("candidate_row"))
    rule_fields = Attribute[dict[str, Any]](stored_as="rule")
    intrinsic_dimension = Attribute[float]()
    supervision = Attribute[float]()
    n_fitted = Attribute[int]()
    edges = Attribute[int]()

    def rule(self) -> "Rule":
        from anlle.lle_ops.neighbors.selection import make_rule

        traits = None if self.traits is None else self.traits[:]
        return make_rule(self.settings["neighbors.rule"], **self.rule_fields, traits=traits)

    def has_turned_away(self, hashes: Array) -> Array:
        return lookup(hashes[:0] if self.turned_away is None else self.turned_away, hashes) >= 0

    def graph(self) -> "Graph":
        from anlle.lle_ops.neighbors.graph import Graph

        return Graph(self.indptr, self.indices)

    def neighborhoods(self) -> "Neighborhoods":
        from anlle.lle_ops.neighbors.graph import Components
        from anlle.lle_ops.neighbors.selection import Neighborhoods

        return Neighborhoods(
            rule=self.rule(),
            fitted=np.arange(len(self.threshold)),
            graph=self.graph(),
            threshold=self.threshold[:],
            nearest=self.nearest[:],
            reach=self.reach[:],
            components=Components(self.component[:], self.closed[:]),
            dimension=self.intrinsic_dimension,
            supervision=self.supervision,
        )

    def tell(self, run: HasStages) -> None:
        figures = {"intrinsic_dimension": self.intrinsic_dimension, "supervision": self.supervision}
        for name, value in figures.items():
            if value:
                run.record.metrics.setdefault(name, value)

    def statistics(self, run: Inspected) -> Statistics:
        chosen, nearest = self._times_chosen(), self.nearest[:]
        sizes = np.bincount(self.component[:])
        return {
            "rule": self.rule_fields,
            "rows": len(chosen),
            "set_aside": self.n_fitted - len(chosen),
            "edges": self.edges,
            "intrinsic_dimension": self.intrinsic_dimension,
            "neighbors": quantiles(np.diff(self.indptr[:])),
            "threshold": quantiles(self.threshold[:]),
            "components": len(sizes),
            "largest_components": sizes[:LISTED].tolist(),
            "closed_components": int(self.closed[:].max()) + 1,
            "times_chosen": quantiles(chosen),
            "never_chosen": int((chosen == 0).sum()),
            "hubs": self.top(run, chosen, times_chosen=chosen),
            "most_isolated": self.top(run, nearest, nearest=nearest),
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        left, middle, right = figure.subplots(1, 3)
        histogram(left, np.diff(self.indptr[:]), "neighbours")
        histogram(middle, self._times_chosen(), "times chosen as a neighbour")
        histogram(right, self.threshold[:], "threshold")

    def _times_chosen(self) -> Array:
        """For each row, how many others have it as a neighbour."""
        return np.bincount(self.indices[:], minlength=len(self.threshold))


def compute(context: Context) -> Result:
    from anlle.lle_ops.auto_supervision import supervision_for
    from anlle.lle_ops.neighbors.selection import find_neighborhoods, make_rule
    from anlle.lle_ops.scores.diagnostics import graph_warnings

    distances, role = context.input(DistancesView), context.input(SplitView).role[context.fold]
    hashes, points = distances.hashes, distances.points
    fitted = np.flatnonzero(role[lookup(context.input(IngestView).hashes, hashes)] == Role.FITTED)
    own = {key.removeprefix("neighbors."): value for key, value in context.settings.items()}
    rule, supervision = make_rule(own["rule"], **own), None
    if strength := own.get("supervision", float(own["rule"] in LABEL_RULES)):
        classes = _training_classes(context, hashes)
        supervision = supervision_for(points, classes, strength, rule, context.budget)
    known = distances.candidates()
    found = find_neighborhoods(points, known, rule, context.runner, fitted, supervision)
    return Result(
        {
            NeighborsView.hashes: hashes[found.fitted],
            NeighborsView.indptr: found.graph.indptr,
            NeighborsView.indices: found.graph.indices,
            NeighborsView.threshold: found.threshold,
            NeighborsView.nearest: found.nearest,
            NeighborsView.reach: found.reach,
            NeighborsView.component: found.components.component,
            NeighborsView.closed: found.components.closed,
            NeighborsView.family: distances.family,
            NeighborsView.rule_fields: {k: v for k, v in vars(found.rule).items() if k != "traits"},
            NeighborsView.traits: found.rule.traits,
            NeighborsView.turned_away: away if len(away := hashes[found.turned_away]) else None,
            NeighborsView.reliability: found.reliability,
            NeighborsView.intrinsic_dimension: found.dimension,
            NeighborsView.supervision: found.supervision,
            NeighborsView.n_fitted: len(fitted),
            NeighborsView.edges: found.graph.indices.shape[0],
        },
        graph_warnings(found, fitted, lambda row: mention(hashes[row])),
    )


def _training_classes(context: Context, hashes: Array) -> Array:
    """The class of each of `hashes`, from the inputs that this fold trains on and no others."""
    catalog = context.input(CatalogView)
    training = context.input(SplitView).roles_of_inputs(catalog)[context.fold] == Role.FITTED
    classes, codes = class_codes(catalog.labels[training])
    if not len(classes):
        rule = context.settings["neighbors.rule"]
        raise InputError(
            f"{f'The {rule!r} rule' if rule in LABEL_RULES else 'neighbors.supervision'} needs "
            "labels, and no training sample has one. Set source.labels, or do without it."
        )
    return class_of_each(codes, lookup(hashes, catalog.hashes[training]), len(hashes))


def reads_labels(config: Config) -> bool:
    """Whether the labels have a say in the graph, and so in the embedding."""
    return bool(config.neighbors.supervision) or config.neighbors.rule in LABEL_RULES


def plane_dims(config: Config) -> list[int]:
    """The dimensions, 2 among them, for which a tangent method needs a matrix each."""
    embedding = config.embedding
    return sorted({2, *(embedding.dims or [])}) if embedding.method in TANGENT_METHODS else []


def _inputs(facts: Facts) -> list[type[View]]:
    return [
        IngestView,
        SplitView,
        DistancesView,
        *([CatalogView] if reads_labels(facts.config) else []),
    ]


def _settings(facts: Facts) -> Settings:
    neighbors = facts.config.neighbors
    own = list(RULE_SETTINGS.get(neighbors.rule, ()))
    own += ["supervision"] if neighbors.supervision else []
    settings = facts.read("neighbors.rule", *(f"neighbors.{name}" for name in own))
    fewest = fewest_neighbors(
        facts.config.embedding.method, max(plane_dims(facts.config), default=0)
    )
    # The adaptive rule always grants this many, so most methods share its neighbours.
    grants_more = neighbors.rule in GRANTING_RULES and fewest > 8
    return settings | ({"fewest": fewest} if grants_more else {})


STAGE = Stage(
    NeighborsView, compute, 2, _inputs, _settings, per_fold=True, alike=EMBEDDING_SECTIONS
)
