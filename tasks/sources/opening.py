"""Which reader serves a config."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError, unknown
from anlle.store.locations import BucketPath, Location, location
from anlle.tasks.sources.arrays.idx import IDX_ENDINGS
from anlle.tasks.sources.arrays.source import ArraySource
from anlle.tasks.sources.base import Source
from anlle.tasks.sources.bucket import open_in_bucket
from anlle.tasks.sources.datasets.named import DATASETS
from anlle.tasks.sources.formats.delimited import TEXT_ENDINGS
from anlle.tasks.sources.images.naming import IMAGE_ENDINGS, is_zarr
from anlle.tasks.sources.images.shard_folders import TAR_ENDINGS, shard_of, shards_in
from anlle.tasks.sources.tables.source import TableSource

_TIFF_ENDINGS = (".tif", ".tiff")
# By the end of the name. Each takes the path and the config, and loads only when used.
READERS = {
    "images.zips:open_zip": (".zip",),
    "images.webdataset:open_tar": TAR_ENDINGS,
    "arrays.source:open_npy": (".npy",),
    "arrays.source:open_npz": (".npz",),
    "arrays.source:open_mat": (".mat",),
    "arrays.source:open_hdf5": (".h5", ".hdf5"),
    "arrays.source:open_h5ad": (".h5ad",),
    "arrays.source:open_zarr": (".zarr",),
    "arrays.source:open_idx": IDX_ENDINGS,
    "tables.source:open_csv": TEXT_ENDINGS,
    "images.containers:open_parquet": (".parquet",),
    "images.containers:open_tiff": _TIFF_ENDINGS,
    "images.folders:open_images": IMAGE_ENDINGS,
}
_ENDINGS = tuple(dict.fromkeys(ending for endings in READERS.values() for ending in endings))


def open_source(config: Config, *, pages: bool = True, known: tuple[str, ...] = ()) -> Source:
    """The source that the config names. The options read new samples as a run's were read.

    Without `pages`, a TIFF file is one image, as it is in a folder. `known` names the columns that
    a table is to give, in order, and makes a Parquet file a table even if it also holds images.
    """
    dataset = config.source.dataset
    if dataset is not None:
        if dataset not in DATASETS:
            raise unknown("source.dataset", dataset, DATASETS)
        return ArraySource(
            dataset, dataset, partial(DATASETS[dataset], config.source), config.source
        )
    path = location(config.source.path or "")
    if isinstance(path, BucketPath):
        return open_in_bucket(path, config, partial(open_source, pages=pages, known=known))
    if not path.exists():
        raise InputError(f"The source {path} does not exist.")
    reader = _reader_of(path, config)
    if is_tiff(path) and not pages:
        reader = "images.folders:open_images"
    elif known and reader == "images.containers:open_parquet":
        reader = "tables.source:open_parquet"
    source: Source = resolve_name(f"{__package__}.{reader}")(path, config)
    return replace(source, known=known) if isinstance(source, TableSource) else source


def is_tiff(path: Path | str | None) -> bool:
    return str(path).lower().endswith(_TIFF_ENDINGS)


def files_holding(path: Location, ids: list[str]) -> list[str]:
    """The file that each id of a source is in. A source that has moved is judged by its name."""
    folder = path if isinstance(path, Path) and path.is_dir() else None
    is_one_file = _is_zarr(folder) if folder else path.name.lower().endswith(_ENDINGS)
    if is_one_file:
        return [str(path)] * len(ids)
    shards = list(map(shard_of, ids))
    # An unpacked archive's folder may still be called `x.tar`.
    unpacked = {each for each in set(shards) - set(ids) if folder and (folder / each).is_dir()}
    return [
        str(path / (id_ if shard in unpacked else shard))
        for id_, shard in zip(ids, shards, strict=True)
    ]


def _is_zarr(folder: Path) -> bool:
    return is_zarr(folder.name, lambda name: (folder / name).exists())


def _reader_of(path: Path, config: Config) -> str:
    name = path.name.lower()
    if path.is_dir():
        if _is_zarr(path):
            return "arrays.source:open_zarr"
        has_shards = shards_in(path, config.source)
        return "images.shards:open_shards" if has_shards else "images.folders:open_images"
    for reader, endings in READERS.items():
        if name.endswith(endings):
            return reader
    known = ", ".join(_ENDINGS)
    raise InputError(f"Cannot read {path}: give a folder of images, or a file ending in {known}.")
