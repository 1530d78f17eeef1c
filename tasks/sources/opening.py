"""Which reader serves a config."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError, unknown
from anlle.tasks.sources.arrays.source import ArraySource
from anlle.tasks.sources.base import Source
from anlle.tasks.sources.datasets.named import DATASETS
from anlle.tasks.sources.images.naming import IMAGE_ENDINGS

# By the end of the name. Each takes the path and the config, and loads only when used.
READERS = {
    "images.zips:open_zip": (".zip",),
    "images.tars:open_tar": (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz"),
    "arrays.source:open_npy": (".npy",),
    "arrays.source:open_npz": (".npz",),
    "arrays.source:open_mat": (".mat",),
    "arrays.source:open_zarr": (".zarr",),
    "arrays.source:open_idx": (".idx", ".idx.gz", "-ubyte", "-ubyte.gz"),
    "tables.source:open_csv": (".csv", ".tsv"),
    "tables.source:open_parquet": (".parquet",),
    "images.folders:open_images": IMAGE_ENDINGS,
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


def is_image_folder(path: Path) -> bool:
    """A source that has since moved is judged by its name."""
    if path.is_dir():
        return _reader_of(path) == "images.folders:open_images"
    return not any(path.name.lower().endswith(endings) for endings in READERS.values())


def _reader_of(path: Path) -> str:
    name = path.name.lower()
    if path.is_dir():
        is_zarr = name.endswith(".zarr") or any((path / each).exists() for each in _ZARR_MARKERS)
        return "arrays.source:open_zarr" if is_zarr else "images.folders:open_images"
    for reader, endings in READERS.items():
        if name.endswith(endings):
            return reader
    known = ", ".join(ending for endings in READERS.values() for ending in endings)
    raise InputError(f"Cannot read {path}: give a folder of images, or a file ending in {known}.")
