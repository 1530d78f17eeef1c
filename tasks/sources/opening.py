"""Which reader serves a config."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError, unknown
from anlle.tasks.sources.arrays import ArraySource
from anlle.tasks.sources.base import Source
from anlle.tasks.sources.datasets import DATASETS
from anlle.tasks.sources.naming import IMAGE_ENDINGS

# By the end of the name. Each takes the path and the config, and loads only when used.
READERS = {
    "zips:open_zip": (".zip",),
    "tars:open_tar": (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
    "arrays:open_npy": (".npy",),
    "arrays:open_npz": (".npz",),
    "arrays:open_mat": (".mat",),
    "arrays:open_zarr": (".zarr",),
    "arrays:open_idx": (".idx", ".idx.gz", "-ubyte", "-ubyte.gz"),
    "tables:open_csv": (".csv", ".tsv"),
    "tables:open_parquet": (".parquet",),
    "folders:open_images": IMAGE_ENDINGS,
}
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def open_source(config: Config) -> Source:
    dataset, path = config.source.dataset, config.source.path
    if dataset is not None:
        if dataset not in DATASETS:
            raise unknown("source.dataset", dataset, DATASETS)
        return ArraySource(
            dataset, dataset, partial(DATASETS[dataset], config.source), config.source
        )
    if path is None or not path.exists():
        raise InputError(f"The source {path} does not exist.")
    source: Source = resolve_name(f"{__package__}.{_reader_of(path)}")(path, config)
    return source


def _reader_of(path: Path) -> str:
    name = path.name.lower()
    if path.is_dir():
        is_zarr = name.endswith(".zarr") or any((path / each).exists() for each in _ZARR_MARKERS)
        return "arrays:open_zarr" if is_zarr else "folders:open_images"
    for reader, endings in READERS.items():
        if name.endswith(endings):
            return reader
    known = ", ".join(ending for endings in READERS.values() for ending in endings)
    raise InputError(f"Cannot read {path}: give a folder of images, or a file ending in {known}.")
