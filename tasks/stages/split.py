"""Which samples each fold fits, and which it holds out."""

from collections import Counter
from enum import IntEnum
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from anlle.configs.schema import Split
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH, require_enough
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.scores.classes import class_codes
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

    A split by label, part or group deals out inputs, so copies may differ in their `input_role`.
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
    if context.config.deals_inputs:
        catalog = context.input(CatalogView)
        if split.kind == "fraction":
            input_role = _by_group(catalog, split)
        else:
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


def _draws(catalog: CatalogView, seed: int | None) -> Array:
    """Each input's number in the `_lottery`. The members of a user's group share theirs."""
    hashes = catalog.hashes.copy()
    if catalog.groups is not None:
        names, code = class_codes(catalog.groups[:])
        of_groups = [sha256(name.encode()).digest()[: HASH.itemsize] for name in names.tolist()]
        hashes[code >= 0] = np.array(of_groups, HASH)[code[code >= 0]]
    return _lottery(hashes, seed)


def _by_group(catalog: CatalogView, split: Split) -> Array:
    """(1, n_inputs) roles: each group is held out by chance, as a whole."""
    is_held_out = _draws(catalog, split.seed) < split.fraction
    if is_held_out.all() or not is_held_out.any():
        raise InputError(
            f"The groups are so few that {'all' if is_held_out.any() else 'none'} of them fell to "
            "the test set. Choose another split.seed, or use split.kind = 'folds'."
        )
    return np.where(is_held_out, Role.HELD_OUT, Role.FITTED).astype(np.int8)[None]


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
    if catalog.groups is not None:
        role = _by_label_and_group(catalog, split, code, within)
    elif split.kind == "folds":
        tested = _ranks(code, within) % split.folds == np.arange(split.folds)[:, None]
        role = np.where(tested, Role.HELD_OUT, Role.FITTED)
    else:
        needed = split.train + (split.test or 1)
        if len(short := np.flatnonzero((sizes < needed) & (classes != ""))):
            raise InputError(
                f"Class {classes[short[0]]!r} has {sizes[short[0]]} samples, but split.train and "
                f"split.test ask for {needed}. Lower them, or use split.kind = 'fraction'."
            )
        rank, end = _ranks(code, within), split.train + (split.test or len(code))
        role = np.select([rank < split.train, rank < end], [Role.FITTED, Role.HELD_OUT])[None]
    return np.where(labels == "", Role.HELD_OUT, role).astype(np.int8)


def _by_label_and_group(catalog: CatalogView, split: Split, code: Array, within: Array) -> Array:
    """Whole groups are dealt out, so `split.train` and `split.test` are only upper bounds."""
    from anlle.lle_ops.scores.dealing import dealt

    groups = np.unique(_draws(catalog, split.seed), return_inverse=True)[1]
    if (n_groups := groups.max() + 1) < (n_sides := max(split.n_folds, 2)):
        raise InputError(
            f"The split keeps each group together, and so needs {n_sides} groups, but there are "
            f"only {n_groups}. Lower split.folds, or choose other groups."
        )
    if split.kind == "folds":
        fold = dealt(groups, code, np.full(split.folds, 1 / split.folds))
        return np.where(fold == np.arange(split.folds)[:, None], Role.HELD_OUT, Role.FITTED)
    rest = split.test or max(np.median(np.bincount(code)) - split.train, 1)
    is_tested = dealt(groups, code, np.array([split.train, rest]) / (split.train + rest)) == 1
    limit = np.where(is_tested, split.test or len(code), split.train)
    role = np.where(is_tested, Role.HELD_OUT, Role.FITTED)
    return np.where(_ranks(2 * code + is_tested, within) < limit, role, Role.UNUSED)[None]


def _ranks(code: Array, within: Array) -> Array:
    """Each input's place among those with the same `code`, in the order of `within`."""
    sizes, rank = np.bincount(code), np.empty(len(code), dtype=np.int64)
    rank[np.lexsort((within, code))] = np.arange(len(code)) - np.repeat(
        sizes.cumsum() - sizes, sizes
    )
    return rank


def _inputs(facts: Facts) -> list[type[View]]:
    return [IngestView, CatalogView] if facts.config.deals_inputs else [IngestView]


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
