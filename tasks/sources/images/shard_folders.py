"""Finding the shards in a folder."""

import os
from itertools import accumulate
from pathlib import Path

from anlle.store.groups import METADATA
from anlle.tasks.sources.images.naming import is_hidden, is_image

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
SHARD_ENDINGS = (*TAR_ENDINGS, ".parquet")


def shards_in(root: Path) -> list[Path]:
    """The tar and Parquet files in and below a folder; none if it has an image file."""
    shards, seen = [], set(root.resolve().parents)
    for name, folders, files in os.walk(root, followlinks=True):
        if (real := Path(name).resolve()) in seen or METADATA in files:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(folder for folder in folders if not is_hidden(folder))
        for file in files:
            if is_hidden(file):
                continue
            if is_image(file):
                return []
            if file.lower().endswith(SHARD_ENDINGS):
                shards.append(Path(name, file))
    return sorted(path for path in shards if path.is_file())


def shard_of(id_: str) -> str:
    """The start of an id that names its shard, or else all of it."""
    paths = accumulate(id_.split("/"), "{}/{}".format)
    return next((path for path in paths if path.lower().endswith(SHARD_ENDINGS)), id_)
