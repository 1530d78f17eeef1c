"""What the names of files say: which are images, their order, and their labels."""

import re
from collections.abc import Sequence
from itertools import takewhile

IMAGE_ENDINGS = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".gif", ".bmp", ".tif", ".tiff"),
    *(".webp", ".avif", ".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".hif"),
)
# Where archivers, file servers and Windows keep thumbnails and deleted files.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN"}
_SPLIT_FOLDERS = {"train", "training", "val", "valid", "validation", "test", "testing"}
_PART = re.compile(
    r"(?<![a-z])(trainval|train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)"
    r"(?:set|data)?(?![a-z])"
)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_ENDINGS)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def part_in(name: str) -> str:
    """The word for a part in a name, such as `train` in `train-00000-of-00002.parquet`, or ""."""
    match = _PART.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return match[1] if match else ""


def storable(name: str) -> str:
    """A file's name with any bytes that are not UTF-8 spelt out, so that it can be stored."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def natural_order(ids: Sequence[str]) -> list[int]:
    """The rows of `ids`, folder by folder, with 2.png before 10.png."""
    # One split of all the ids together is quicker than one for each.
    parts = re.split("([0-9]+)", "\0".join(ids).lower().replace("/", "\1"))
    parts[1::2] = [number.zfill(20) for number in parts[1::2]]
    keys = "".join(parts).split("\0")
    return sorted(sorted(range(len(ids)), key=ids.__getitem__), key=keys.__getitem__)


def folder_labels(ids: Sequence[str], *, packed: bool) -> list[str]:
    """The first folder in each id that tells images apart, or "" for an image above it.

    `packed` says that a single top folder is the one that an archive was made of, and no class.
    """
    folders = [id_.rpartition("/")[0] for id_ in ids]
    paths = {folder: folder.split("/") if folder else [] for folder in set(folders)}
    levels = map(set, zip(*paths.values(), strict=False))
    depth = len(list(takewhile(lambda names: len(names) == 1, levels)))
    if len(paths) == 1 and depth > packed:
        depth -= 1  # A collection that has only one class so far.
    below = {folder: path[depth:] for folder, path in paths.items()}
    is_split = all(path[0].lower() in _SPLIT_FOLDERS for path in below.values() if path)
    level = 1 if is_split and any(len(path) > 1 for path in below.values()) else 0
    labels = {folder: path[level] if len(path) > level else "" for folder, path in below.items()}
    return [labels[folder] for folder in folders]
