"""Finding the shards in a folder."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from anlle.store.groups import METADATA
from anlle.tasks.sources.images.naming import IMAGE_ENDINGS, is_hidden, is_image

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
SHARD_ENDINGS = (*TAR_ENDINGS, ".parquet")
# A data set's preview and the figures of its README are about this many pictures at most.
_MOST_STRAYS = 5
_DESCRIBES_IMAGES = re.compile(r"(labels?|metadata|annotations?)(?![a-z])[^/]*$", re.IGNORECASE)


class Sharded(NamedTuple):
    """The paths below a folder of its shards, and of the loose pictures that are left out."""

    shards: list[str]
    strays: list[str]


def shards_among(names: Iterable[str]) -> Sharded | None:
    """The shards among a folder's files, or None if it is to be read as a folder of images."""
    shards, strays = [], []
    for name in names:
        if name.lower().endswith(SHARD_ENDINGS):
            shards.append(name)
        elif is_image(name):
            strays.append(name)
            if len(strays) > _MOST_STRAYS:
                return None
    if not shards or (strays and all(map(_DESCRIBES_IMAGES.search, shards))):
        return None
    return Sharded(sorted(shards, key=lambda name: name.split("/")), strays)


def shards_in(root: Path) -> Sharded | None:
    """As `shards_among`, for the files in and below a folder on disk."""
    return shards_among(_names_below(root))


def _names_below(root: Path) -> Iterator[str]:
    """The path of each shard and image. Links are followed, unless they lead to an ancestor."""
    ancestors = {root: set(root.resolve().parents)}
    for name, folders, files in os.walk(root, followlinks=True):
        above = ancestors.pop(folder := Path(name))
        if (real := folder.resolve()) in above or METADATA in files:
            folders.clear()
            continue
        folders[:] = [each for each in folders if not is_hidden(each)]
        ancestors |= dict.fromkeys((folder / each for each in folders), above | {real})
        wanted = (file for file in files if file.lower().endswith(SHARD_ENDINGS + IMAGE_ENDINGS))
        paths = (folder / file for file in wanted if not is_hidden(file))
        yield from (path.relative_to(root).as_posix() for path in paths if path.is_file())


def shard_of(id_: str) -> str:
    """The start of an id that names its shard, or else all of it."""
    paths = accumulate(id_.split("/"), "{}/{}".format)
    return next((path for path in paths if path.lower().endswith(SHARD_ENDINGS)), id_)
