"""Which samples each fold fits, and which it holds out."""

from collections import Counter
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from anlle.configs.schema import Split
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import require_enough
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.keys import digest
from anlle.tasks.stages.catalog import CatalogView, mention
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    Maybe,
    Values,
)
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.recipe import Settings
from anlle.tasks.stages.stage import Facts, Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Role(IntEnum):
    """What a fold does with a sample.

    The split hands out the first three. `project` then narrows FITTED: a crowded sample is
    SET_ASIDE, and a sample that arrived after a kept fit is PLACED.
    """

    UNUSED = 0
    FITTED = 1
    HELD_OUT = 2
    SET_ASIDE = 3
    PLACED = 4


class SplitView(View):
    """A `Role` for each fold and row of `ingest`. `hashes` lists the samples that any fold fits.

    A split by label or part deals out inputs, whose copies may get different roles: `input_role`.
    """

    role = Values("fold sample")
    input_role = Maybe(Values("fold entry", stored_as="entry_role"))
    hashes = Hashes("fitted")
    fewest_fitted = Attribute[int]()
    roles_digest = Maybe(Attribute[str]())

    @property
    def signature(self) -> str:
        """A split by label or part is computed again for every new label or name, but the stages
        after it need not be, as long as each sample keeps its role."""
        return self.roles_digest or self.key

    @property
    def is_unsplit(self) -> bool:
        return bool(self.settings["split.kind"] == "none")

    @property
    def is_used(self) -> Array:
        """For each row of `ingest`, whether it has a role. That is the same in every fold."""
        return np.asarray(self.role[0] != Role.UNUSED)

    def used_inputs(self, catalog: CatalogView) -> Array:
        """The rows of the catalog that have a role. They are the same in every fold."""
        if self.input_role is None:
            return np.arange(len(catalog.ids))
        return np.flatnonzero(self.input_role[0] != Role.UNUSED)

    def testing_folds(self, catalog: CatalogView) -> Array:
        """For each input, the fold that judges it, counted from 1: the last that holds it out."""
        held_out = self.roles_of_inputs(catalog) == Role.HELD_OUT
        return np.asarray(len(held_out) - held_out[::-1].argmax(axis=0))

    def roles_of_inputs(self, catalog: CatalogView) -> Array:
        """The (n_folds, n_inputs) roles, under any kind of split."""
        return self.role[:, catalog.sample[:]] if self.input_role is None else self.input_role[:]

    def tell(self, run: HasStages) -> None:
        run.record.n_samples = len(self.used_inputs(CatalogView.of(run)))

    def statistics(self, run: Inspected) -> Statistics:
        names = [role.name.lower() for role in (Role.UNUSED, Role.FITTED, Role.HELD_OUT)]
        counts = (np.bincount(roles, minlength=len(names)).tolist() for roles in self.role[:])
        return {
            "distinct_samples": [
                {"fold": fold, **dict(zip(names, each, strict=True))}
                for fold, each in enumerate(counts, start=1)
            ]
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        axes, roles = figure.subplots(), self.role[:]
        folds, before = np.arange(1, len(roles) + 1), np.zeros(len(roles))
        for role in (Role.FITTED, Role.HELD_OUT, Role.UNUSED):
            counts = (roles == role).sum(axis=1)
            axes.barh(folds, counts, left=before, label=role.name.lower().replace("_", " "))
            before += counts
        axes.set(xlabel="distinct samples", ylabel="fold", yticks=folds[:: len(folds) // 20 + 1])
        figure.legend(loc="outside right upper")


def compute(context: Context) -> Result:
    split, hashes = context.config.split, context.input(IngestView).hashes
    result = Result()
    if split.deals_inputs:
        catalog = context.input(CatalogView)
        input_role = _by_label(catalog, split) if split.by_label else _by_part(catalog, result)
        sample = catalog.sample[:]
        result.values[SplitView.input_role] = input_role
        tested, fitted = np.zeros((2, split.n_folds, len(hashes)), dtype=bool)
        for mask, wanted in ((tested, Role.HELD_OUT), (fitted, Role.FITTED)):
            folds, inputs = np.nonzero(input_role == wanted)
            mask[folds, sample[inputs]] = True
        role = np.select([fitted, tested], [Role.FITTED, Role.HELD_OUT], Role.UNUSED)
        basis = context.recipe.version, context.settings, context.recipe.inputs[IngestView.stage]
        result.values[SplitView.roles_digest] = digest(*basis, role.astype(np.int8))
        if len(both := np.flatnonzero((fitted & tested).any(axis=0))):
            result.warnings.append(
                f"{counted(len(both), 'identical sample is', 'identical samples are')} in both "
                "the training and the test set, "
                f"such as {mention(hashes[both[0]])}, which flatters the accuracy."
            )
    else:
        share = split.fraction if split.kind == "fraction" else 0
        role = np.where(_lottery(hashes, split.seed) < share, Role.HELD_OUT, Role.FITTED)[None]
    n_fitted = int((role == Role.FITTED).sum(axis=1).min())
    require_enough(n_fitted, n_fitted)
    result.values[SplitView.role] = role.astype(np.int8)
    result.values[SplitView.hashes] = hashes[(role == Role.FITTED).any(axis=0)]
    result.values[SplitView.fewest_fitted] = n_fitted
    return result


def _lottery(hashes: Array, seed: int | None) -> Array:
    """A number in [0, 1) that a sample keeps, whatever else joins the collection."""
    mixer = np.random.default_rng(seed or 0).integers(2**64, size=2, dtype=np.uint64) | np.uint64(1)
    numbers: Array = (hashes.view("<u8").reshape(-1, 2) @ mixer) / 2.0**64
    return numbers


def _by_part(catalog: CatalogView, result: Result) -> Array:
    """(1, n_inputs) roles: the training part is fitted, and everything else held out."""
    parts = np.array([""]) if catalog.parts is None else catalog.parts[:]
    sizes = Counter(filter(None, parts.tolist()))
    if len(sizes) < 2:
        raise InputError(
            "split.kind = 'source' needs a training part and another, such as the folders train "
            f"and test, but the source has {f'only {min(sizes)!r}' if sizes else 'none'}. "
            "Use 'fraction'."
        )
    training = [name for name in sizes if "train" in name.casefold()]
    if not training:
        training = [sizes.most_common(1)[0][0]]
        result.warnings.append(
            f"No part is called train, so the largest, {training[0]}, was fitted. To choose "
            "another, put 'train' in its name."
        )
    is_training = np.isin(parts, np.array(training, parts.dtype))
    return np.where(is_training, Role.FITTED, Role.HELD_OUT).astype(np.int8)[None]


def _by_label(catalog: CatalogView, split: Split) -> Array:
    """(n_folds, n_inputs) roles. Unlabelled inputs are placed, and get a predicted label."""
    labels = catalog.labels[:]
    if (labels == "").all():
        raise InputError(
            f"split.kind = {split.kind!r} needs labels, and the source has none. "
            "Use 'fraction' or 'none'."
        )
    classes, code, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    within = np.arange(len(code)) if split.seed is None else _lottery(catalog.hashes, split.seed)
    rank = np.empty(len(code), dtype=np.int64)
    rank[np.lexsort((within, code))] = np.arange(len(code)) - np.repeat(
        sizes.cumsum() - sizes, sizes
    )

    if split.kind == "folds":
        tested = rank % split.folds == np.arange(split.folds)[:, None]
        role = np.where(tested, Role.HELD_OUT, Role.FITTED)
    else:
        needed = split.train + (split.test or 1)
        if len(short := np.flatnonzero((sizes < needed) & (classes != ""))):
            raise InputError(
                f"Class {classes[short[0]]!r} has {sizes[short[0]]} samples, but split.train and "
                f"split.test ask for {needed}. Lower them, or use split.kind = 'fraction'."
            )
        end = split.train + (split.test or len(code))
        role = np.select([rank < split.train, rank < end], [Role.FITTED, Role.HELD_OUT])[None]
    return np.where(labels == "", Role.HELD_OUT, role).astype(np.int8)


def _inputs(facts: Facts) -> list[type[View]]:
    return [IngestView, CatalogView] if facts.config.split.deals_inputs else [IngestView]


def _settings(facts: Facts) -> Settings:
    own = {
        "none": (),
        "source": (),
        "per_class": ("split.seed", "split.train", "split.test"),
        "folds": ("split.seed", "split.folds"),
        "fraction": ("split.seed", "split.fraction"),
    }
    return facts.read("split.kind", *own[facts.config.split.kind])


STAGE = Stage(SplitView, compute, 1, _inputs, _settings)
