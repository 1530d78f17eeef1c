"""Writing a run's data set as a Zarr folder that xarray opens."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from anlle.lle_ops.errors import InputError
from anlle.store.disk import flush
from anlle.store.groups import METADATA
from anlle.store.storage import DRAFT_PREFIX, MANIFEST
from anlle.store.zarr_io import write_group
from anlle.tasks.results.dataset import COORDINATE, RUN_ATTRIBUTE, Dataset


def write_zarr(path: Path, dataset: Dataset) -> None:
    """An earlier export stays whole until the new one is, and then they change places."""
    path = path.resolve()
    if path.exists() and not _is_our_export(path):
        raise InputError(
            f"Cannot write {path}: it exists, and is not as `anlle export` wrote it. "
            "Remove it yourself, or choose another name."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=path.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        write_group(new, dataset.variables, dataset.attrs | {"coordinates": COORDINATE})
        try:
            with suppress(FileNotFoundError):
                path.rename(old)
            new.rename(path)
        finally:
            if old.exists() and new.exists():
                old.rename(path)
    flush(path.parent)


def _is_our_export(path: Path) -> bool:
    """Not if the user has since added a file to it, such as a variable of their own."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        attrs = json.loads((path / METADATA).read_bytes())["attributes"]
        written = {MANIFEST, *json.loads((path / MANIFEST).read_bytes())["files"]}
        found = {each.relative_to(path).as_posix() for each in path.rglob("*") if not each.is_dir()}
        return RUN_ATTRIBUTE in attrs and found <= written
    return False
