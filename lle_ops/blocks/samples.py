"""What makes two samples the same, and what makes one usable."""

from collections.abc import Callable
from hashlib import sha256
from math import prod

import numpy as np

from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.errors import InputError

HASH = np.dtype("S16")
FEWEST_SAMPLES, MOST_SAMPLES = 3, 100_000_000
# Squares of larger values overflow float64.
_LARGEST_VALUE = 1e150
_BATCH_VALUES = 1 << 18


def content_hashes(samples: Array, describe: Callable[[int], str] = "Row {}".format) -> Array:
    """The first 16 bytes of the SHA-256 of each sample's values, as little-endian float64.

    Hashing values rather than stored bytes gives a sample one identity in every dtype. A sample
    that is not finite is refused, under the name that `describe` gives its row.
    """
    flat = samples.reshape(len(samples), prod(samples.shape[1:]))
    digests: list[bytes] = []
    for batch in slices(len(flat), _BATCH_VALUES // flat.shape[1]):
        # Adding zero turns -0.0 into 0.0.
        values = np.add(flat[batch], 0.0, dtype=np.float64, order="C").astype("<f8", copy=False)
        if flat.dtype.kind == "f":
            _require_finite(values, batch.start, describe)
        rows = values.view(f"V{values[0].nbytes}").ravel().tolist()
        digests += [sha256(row).digest() for row in rows]
    return np.frombuffer(b"".join(digests), dtype=HASH)[::2].copy()


def distinct(hashes: Array) -> tuple[Array, Array]:
    """Each sample's first input, in hash order, and each input's sample in that order."""
    # Integers sort several times faster than bytes, and leave the bytes nearly sorted.
    rough = np.argsort(hashes.view(">u8")[::2].astype(np.uint64), kind="stable")
    order = rough[np.argsort(hashes[rough], kind="stable")]
    is_first = np.ones(len(order), dtype=bool)
    is_first[1:] = hashes[order[1:]] != hashes[order[:-1]]
    sample = np.empty(len(order), dtype=np.int64)
    sample[order] = np.cumsum(is_first) - 1
    return order[is_first], sample


def lookup(known: Array, wanted: Array) -> Array:
    """Where each of `wanted` stands in the sorted `known`, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    if known.dtype == wanted.dtype == HASH and wanted.ndim == 1:
        return _lookup_hashes(known, wanted)
    index = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where(known[index] == wanted, index, -1)


def _lookup_hashes(known: Array, wanted: Array) -> Array:
    """Numbers are compared several times faster than bytes, and a hash's first half seldom ties."""
    (first, second), (wanted_first, wanted_second) = (
        np.ascontiguousarray(each).view(">u8").reshape(-1, 2).T.astype(np.uint64, order="C")
        for each in (known, wanted)
    )
    index = np.searchsorted(first, wanted_first).clip(max=len(known) - 1)
    tied = (first[index] == wanted_first) & (second[index] != wanted_second)
    index[tied] = np.searchsorted(known, wanted[tied]).clip(max=len(known) - 1)
    return np.where((first[index] == wanted_first) & (second[index] == wanted_second), index, -1)


def require_enough(n_inputs: int, n_distinct: int) -> None:
    if n_inputs > 1 and n_distinct == 1:
        raise InputError(f"All {n_inputs} samples are identical, so there is nothing to embed.")
    if n_distinct < FEWEST_SAMPLES:
        raise InputError(
            f"An embedding needs at least {FEWEST_SAMPLES} distinct samples, "
            f"but there are {n_distinct} (n_samples = {n_inputs})."
        )


def _require_finite(values: Array, first_row: int, describe: Callable[[int], str]) -> None:
    usable = np.abs(values) <= _LARGEST_VALUE
    if not usable.all():
        row, column = np.argwhere(~usable)[0]
        value = values[row, column]
        shown = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
        raise InputError(
            f"{describe(first_row + int(row))} holds {shown} in feature {column}. Values must be "
            f"finite and within ±{_LARGEST_VALUE:g}: remove the sample or fill in the value."
        )
