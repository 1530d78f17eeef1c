"""The limit on files that can only be read whole."""

from pathlib import Path

from anlle.lle_ops.errors import InputError


def require_room(path: Path, declared: int, memory: int) -> None:
    """Refuse by the size that a header declares, before anything is unpacked."""
    if declared > memory:
        raise InputError(
            f"{path} unpacks to {declared / 1e6:,.0f} MB, more than compute.memory "
            f"({memory / 1e6:,.0f} MB). If that size is right, raise compute.memory, or save the "
            "samples as .npy, Zarr or Parquet, which are read a piece at a time."
        )
