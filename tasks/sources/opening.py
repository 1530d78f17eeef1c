"""Which reader serves a config."""

from functools import partial
from pkgutil import resolve_name

from anlle.configs.schema import Config
from anlle.lle_ops.errors import InputError, unknown
from anlle.tasks.sources.arrays import ArraySource
from anlle.tasks.sources.base import Source
from anlle.tasks.sources.datasets import DATASETS

# By the end of the name. Each takes the path and the config, and loads only when used.
READERS = {
    ".npy": "anlle.tasks.sources.arrays:open_npy",
    ".npz": "anlle.tasks.sources.arrays:open_npz",
}


def open_source(config: Config) -> Source:
    dataset, path = config.source.dataset, config.source.path
    if dataset is not None:
        if dataset not in DATASETS:
            raise unknown("source.dataset", dataset, DATASETS)
        return ArraySource(dataset, dataset, partial(DATASETS[dataset], config.source))
    if path is None or not path.exists():
        raise InputError(f"The source {path} does not exist.")
    for ending, reader in READERS.items():
        if path.name.lower().endswith(ending):
            source: Source = resolve_name(reader)(path, config)
            return source
    raise InputError(f"Cannot read {path}: the known kinds are {', '.join(READERS)}.")
