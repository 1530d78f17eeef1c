"""Which of a file's named arrays hold the samples, the labels and the ids."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.errors import InputError
from anlle.tasks.sources import columns
from anlle.tasks.sources.arrays.axes import Sliceable
from anlle.tasks.sources.base import TEXT

_SAMPLE_NAMES = ("samples", "x", "data", "fea", "features", "images", "embedding", "embeddings")
_MOST_LISTED = 5


@dataclass(frozen=True)
class Variables:
    """A file's named arrays, among which the samples, labels and ids are to be found."""

    path: Path
    arrays: Mapping[str, Sliceable]
    settings: schema.Source

    def samples(self) -> str:
        names = list(self.arrays)
        if self.settings.variable is not None:
            return names[columns.column(names, self.settings.variable, "source.variable")]
        labels = {names[index] for index in columns.called(names, columns.LABEL_NAMES)}
        matrices = [
            name
            for name, array in self.arrays.items()
            if len(array.shape) > 1 and array.dtype.kind in "biufc"
            if name not in (*labels, self.settings.label_column)
        ]
        matrices = [name for name in matrices if not _is_vector(self.arrays[name])] or matrices
        usual = [matrices[index] for index in columns.called(matrices, _SAMPLE_NAMES)]
        if len(usual or matrices) == 1:
            return (usual or matrices)[0]
        held = ", ".join(f"{name} {array.shape}" for name, array in self.arrays.items())
        if matrices:
            raise InputError(
                f"{self.path} holds several arrays that could be the samples: {held}. "
                "Choose one with source.variable."
            )
        raise InputError(
            f"{self.path} holds no array of numbers with a row for each sample, "
            f"only: {held or 'nothing'}."
        )

    def around(self, samples: str) -> "Variables":
        """The arrays as seen from the samples' group, whose members go by their last names.

        Other groups with such samples, as `test/` beside `train/`, keep their labels to themselves.
        """
        group, _, last = samples.rpartition("/")
        rivals = tuple(name.removesuffix(last) for name in self.arrays if name.endswith(f"/{last}"))
        asked = (self.settings.label_column, self.settings.id_column)
        far = {
            name: array
            for name, array in self.arrays.items()
            if name in asked or not name.startswith(rivals)
        }
        near = {
            name.removeprefix(f"{group}/"): array
            for name, array in self.arrays.items()
            if name not in asked and name.startswith(f"{group}/")
        }
        return replace(self, arrays=far | near)

    def name_of(self, array: Rows) -> str:
        return next(name for name, each in self.arrays.items() if each is array)

    def named_labels(self, samples: str) -> str | None:
        """The labels' variable, if its name tells: `labels`, or `y_test` beside `x_test`."""
        if not self.settings.has_own_labels:
            return None
        names = [name for name in self.arrays if name != samples]
        if self.settings.label_column is None:
            folded = columns.fold(samples)
            partners = [
                folded.replace(word, label, 1)
                for word in _SAMPLE_NAMES
                if word in folded and word != folded
                for label in columns.LABEL_NAMES
            ]
            if indices := columns.called(names, partners):
                return names[indices[0]]
        index = columns.label_column(names, self.settings.label_column, self.path)
        return None if index is None else names[index]

    def class_vectors(self, samples: str, n: int) -> list[str]:
        """The arrays that could be the classes of `n` samples, whatever they are called."""
        vectors = [each for each in self._vectors(samples, n) if each != self.named_ids(n)]
        return [each for each in vectors if _are_classes(self.arrays[each][:])]

    def find_labels(self, samples: str, n: int) -> tuple[str | None, list[str]]:
        """The labels' variable, by its name or else by its values, and warnings."""
        name = self.named_labels(samples)
        if name is not None or not self.settings.has_own_labels:
            return name, []
        if len(likely := self.class_vectors(samples, n)) > 1:
            return None, [
                f"{self.path.name} was read without labels: they could be "
                f"{' or '.join(map(repr, likely))}. Choose with source.label_column."
            ]
        return (likely[0] if likely else None), []

    def labels(self, name: str, n: int) -> Array:
        if not self.arrays[name].shape:
            raise InputError(f"{name!r} in {self.path} is one value, not a label for each sample.")
        return columns.label_vector(self.arrays[name][:], n, f"{name!r} in {self.path}")

    def ids(self, name: str, n: int) -> Array:
        array = self.arrays[name]
        if not _is_vector(array) or math.prod(array.shape) != n:
            raise InputError(
                f"{name!r} in {self.path} has shape {array.shape}, not an id for each of "
                f"{n:,} samples."
            )
        ids = [columns.as_text(value) for value in array[:].ravel().tolist()]
        if problem := columns.id_problem(ids, "row {}".format):
            raise InputError(f"In {name!r} of {self.path}, {problem}. Give each sample its own.")
        return np.array(ids, TEXT)

    def named_ids(self, n: int) -> str | None:
        names, wanted = list(self.arrays), self.settings.id_column
        # With a label table, the setting may be meant for that.
        if wanted is not None and (wanted in names or self.settings.label_table is None):
            return names[columns.column(names, wanted, "source.id_column")]
        usual = (names[index] for index in columns.called(names, columns.ID_NAMES))
        vectors = self._vectors("", n)
        return next((name for name in usual if name in vectors or name == "ids"), None)

    def _vectors(self, samples: str, n: int) -> list[str]:
        return [
            name
            for name, array in self.arrays.items()
            if name != samples and _is_vector(array) and math.prod(array.shape) == n
        ]


def left_out(names: Sequence[str]) -> tuple[str, ...]:
    """The note for `ReadAs` on the arrays that were not used, if there are any."""
    listed = ", ".join(map(repr, names[:_MOST_LISTED]))
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return (f"left out {listed}{more}",) if names else ()


def _is_vector(array: Rows) -> bool:
    return sum(length > 1 for length in array.shape) <= 1 and len(array.shape) > 0


def _are_classes(values: Array) -> bool:
    """Whether the values repeat and are no fractions, unlike names, weights or times."""
    if values.dtype.kind == "f" and (np.modf(values[np.isfinite(values)])[0] != 0).any():
        return False
    return len({columns.as_text(value) for value in values.ravel().tolist()}) < values.size
