"""Stored results of a stage's earlier version that today's version would only repeat."""

from dataclasses import replace

from anlle.store.store import Store
from anlle.tasks.graph import STAGES, Recipe
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.view import View

# This version of `neighbors` set compact classes aside, and differs from the next in nothing else.
_BEFORE_COMPACT_CLASSES = 1


def earlier_if_unaffected(recipe: Recipe, store: Store) -> Recipe:
    """`recipe` at an earlier version, if `store` has that result whole and up to date."""
    if recipe.stage != NeighborsView.stage:
        return recipe
    earlier = replace(recipe, version=_BEFORE_COMPACT_CLASSES)
    stored = NeighborsView.at(store, earlier.key)
    return earlier if not stored.group.damage() and is_up_to_date(recipe.stage, stored) else recipe


def is_up_to_date(stage: str, result: View) -> bool:
    """Whether today's version of `stage` computes the same as the one that stored `result`."""
    if (stage, result.version) != (NeighborsView.stage, _BEFORE_COMPACT_CLASSES):
        return result.version == STAGES[stage].version
    neighbors = NeighborsView(result.store, result.group)
    return len(neighbors.threshold) == neighbors.n_fitted or not neighbors.rule().repairs
