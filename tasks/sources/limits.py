"""Refusing a source by the size that it declares, before anything is unpacked."""

from pathlib import Path

from anlle.lle_ops.blocks.samples import MOST_SAMPLES
from anlle.lle_ops.errors import InputError

MOST_FEATURES = 1 << 22
MOST_EXPANSION = 500
_MOST_PATHS = 100
# Any archive may unpack to this much: padding alone makes a tiny tar expand a hundredfold.
_HARMLESS_BYTES = 4_000_000


def expands_too_much(unpacked: int, packed: int) -> bool:
    return unpacked > max(MOST_EXPANSION * packed, _HARMLESS_BYTES)


def require_room(path: Path, declared: int, memory: int) -> None:
    """For what can only be read whole."""
    if declared > memory:
        raise InputError(
            f"{path} unpacks to {declared / 1e6:,.0f} MB, more than compute.memory "
            f"({memory / 1e6:,.0f} MB). If that size is right, raise compute.memory, or save the "
            "samples as .npy, Zarr or Parquet, which are read a piece at a time."
        )


def require_few_enough(name: object, n_rows: int) -> None:
    if n_rows > MOST_SAMPLES:
        raise InputError(f"{name} has {n_rows:,} rows; the limit is {MOST_SAMPLES:,}.")


def require_short_enough(n_values: int) -> None:
    if n_values > MOST_FEATURES:
        raise InputError(
            f"A sample has {n_values:,} values; the limit is {MOST_FEATURES:,}. "
            "Reduce the samples first, or set a smaller source.size for images."
        )


def require_few_paths(folder: Path | str, n_visits: int) -> None:
    """Folders that link to one another can multiply the paths to a file beyond any bound."""
    if n_visits > _MOST_PATHS:
        raise InputError(
            f"Links lead to {Path(folder).resolve()} in more than {_MOST_PATHS} ways, which is the "
            f"limit. Remove some, such as those in {folder}."
        )
