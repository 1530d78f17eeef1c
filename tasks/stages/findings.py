"""What every check finds in the inputs. The checks themselves are in `tasks/checks`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import ThreadRunner
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes
from anlle.tasks.checks.check import Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.registry import CHECKS, check_settings, kinds_computed, run_checks
from anlle.tasks.sources.base import TEXT
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.copies import CopiesView
from anlle.tasks.stages.fields import Attribute, Values
from anlle.tasks.stages.measures import histogram, quantiles
from anlle.tasks.stages.photometry import PhotometryView
from anlle.tasks.stages.split import SplitView
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.suggest import SuggestView
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FindingsView(View):
    """What the checks computed, under their names for it.

    An array has a value for each input that the run uses, in source order.
    """

    why_unjudged = Attribute[dict[str, str]](stored_as="unjudged")

    @property
    def checks(self) -> list[Check]:
        """The checks that this result holds. It may be older than some."""
        return [check for kind, check in CHECKS.items() if kind in kinds_computed(self.settings)]

    @cached_property
    def found(self) -> dict[str, Any]:
        """The checks' arrays and single numbers. A result lacks those that are newer than it."""
        group, names = self.group, [name for check in self.checks for name in check.computed()]
        numbers = {name: group.attrs[name] for name in names if name in group.attrs}
        return numbers | {name: group[name][:] for name in names if name in group}

    @property
    def unjudged(self) -> dict[str, str]:
        """For each kind of finding that could not be looked for, the reason."""
        later = (kind for kind, check in CHECKS.items() if check not in self.checks)
        return self.why_unjudged | dict.fromkeys(
            later, "the run is older than this check; run again"
        )

    @property
    def counts(self) -> dict[str, int]:
        """How many inputs have each kind of fault."""
        faults = (check for check in self.checks if check.is_fault)
        return {check.kind: int(check.flag(self.found).sum()) for check in faults}

    def tell(self, run: HasStages) -> None:
        run.record.findings, run.record.unjudged = self.counts, self.unjudged

    def statistics(self, run: Inspected) -> Statistics:
        own = (check.statistics(self.found) for check in self.checks)
        return {
            **self.counts,
            **{name: figure for figures in own for name, figure in figures.items()},
            **{name: quantiles(values) for name, values in self._scores().items()},
            "unjudged": [{"kind": kind, "reason": why} for kind, why in self.unjudged.items()],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        judged = {name: values for name, values in self._scores().items() if len(values)}
        if not judged:
            raise InputError(f"Run {run.record.run} has too few samples for scores to plot.")
        panels = figure.subplots(1, len(judged), squeeze=False)[0]
        for axes, (name, values) in zip(panels, judged.items(), strict=True):
            histogram(axes, values, name.replace("_", " "), "inputs")
            axes.set_yscale("log")

    def _scores(self) -> dict[str, Array]:
        """For each column that is a score, the values of the inputs that have one."""
        return {
            column.name: values[~np.isnan(values)]
            for check in self.checks
            for column in check.columns
            if column.type == "score" and (values := self.found.get(column.name)) is not None
        }


def compute(context: Context) -> Result:
    (found, unjudged), result = run_checks(_collection(context)), Result()
    for name, value in found.items():
        is_array = isinstance(value, np.ndarray)
        field = Values("input", stored_as=name) if is_array else Attribute(stored_as=name)
        result.values[field] = value
    result.values[FindingsView.why_unjudged] = unjudged
    return result


def _collection(context: Context) -> Collection:
    catalog, convex = context.input(CatalogView), context.input(ConvexView)
    suggest, used = context.input(SuggestView), context.input(SplitView).used_inputs(catalog)
    parts, groups = (
        np.full(len(used), -1) if names is None else class_codes(names[used])[1]
        for names in (catalog.parts, catalog.groups)
    )
    other_parts = None
    if listed := catalog.other_parts:
        other_parts = np.array([listed.get(id_, "") for id_ in catalog.ids[used].tolist()], TEXT)
    return Collection(
        points=convex.points,
        candidates=convex.candidates(),
        graph=convex.graph(),
        first_copy=context.input(CopiesView).first_copy[:],
        is_checked_copy=context.input(CopiesView).is_checked[:],
        rows=lookup(convex.hashes, catalog.hashes[used]),
        labels=class_codes(catalog.labels[:])[1][used],
        parts=parts,
        other_parts=other_parts,
        groups=groups,
        suggested=suggest.suggested[used],
        confidence=suggest.confidence[used],
        is_confirmed=catalog.is_confirmed[used],
        dismissed={kind: marks[used] for kind, marks in catalog.dismissed.items()},
        photometry=context.input(PhotometryView).of_inputs(catalog, used),
        sizes=None if catalog.sizes is None else catalog.sizes[used],
        runner=ThreadRunner(context.budget),
    )


STAGE = Stage(
    FindingsView,
    compute,
    1,
    [CatalogView, SplitView, CopiesView, ConvexView, PhotometryView, SuggestView],
    lambda facts: check_settings(),
    target="findings",
)
