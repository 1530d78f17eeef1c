"""Finding the shards in a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from anlle.configs import schema
from anlle.store.groups import METADATA
from anlle.tasks.sources.exclusion import Exclusion
from anlle.tasks.sources.images.naming import IMAGE_ENDINGS, is_hidden, is_image
from anlle.tasks.sources.limits import require_few_paths

TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
SHARD_ENDINGS = (*TAR_ENDINGS, ".parquet")
# A data set's preview and the figures of its README are about this many pictures at most.
_MOST_STRAYS = 5
_DESCRIBES_IMAGES = re.compile(r"(labels?|metadata|annotations?)(?![a-z])[^/]*$", re.IGNORECASE)


class Sharded(NamedTuple):
    """The paths below a folder of its shards, and of the loose pictures that are left out."""

    shards: list[str]
    strays: list[str]


def shards_among(names: Iterable[str], settings: schema.Source) -> Sharded | None:
    """The shards among a folder's files, or None if it is to be read as a folder of images."""
    shards, strays, exclusion = [], [], Exclusion(settings)
    for name in names:
        if name.lower().endswith(SHARD_ENDINGS):
            shards.append(name)
        elif is_image(name) and exclusion.keeps(name):
            strays.append(name)
            if len(strays) > _MOST_STRAYS:
                return None
    are_samples = (exclusion.keeps(name) and not describes_others(name) for name in shards)
    if not shards or (strays and not any(are_samples)):
        return None
    return Sharded(sorted(shards, key=lambda name: name.split("/")), strays)


def describes_others(name: str) -> bool:
    """Whether a tar or Parquet file is named like one that holds labels, and no images."""
    return bool(_DESCRIBES_IMAGES.search(name))


def shards_in(root: Path, settings: schema.Source) -> Sharded | None:
    """As `shards_among`, for the files in and below a folder on disk."""
    return shards_among(_names_below(root), settings)


def _names_below(root: Path) -> Iterator[str]:
    """The path of each shard and image. Links are followed, unless they lead to an ancestor."""
    ancestors, visits = {root: set(root.resolve().parents)}, Counter[Path]()
    for name, folders, files in os.walk(root, followlinks=True):
        above = ancestors.pop(folder := Path(name))
        if (real := folder.resolve()) in above or METADATA in files:
            folders.clear()
            continue
        visits[real] += 1
        require_few_paths(folder, visits[real])
        folders[:] = [each for each in folders if not is_hidden(each)]
        ancestors |= dict.fromkeys((folder / each for each in folders), above | {real})
        wanted = (file for file in files if file.lower().endswith(SHARD_ENDINGS + IMAGE_ENDINGS))
        paths = (folder / file for file in wanted if not is_hidden(file))
        yield from (path.relative_to(root).as_posix() for path in paths if path.is_file())


def shard_of(id_: str) -> str:
    """The start of an id that names its shard, or else all of it."""
    paths = accumulate(id_.split("/"), "{}/{}".format)
    return next((path for path in paths if path.lower().endswith(SHARD_ENDINGS)), id_)
