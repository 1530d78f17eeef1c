"""What the names of files say: which are images, which describe them, and their order."""

import re
from collections.abc import Callable, Sequence

IMAGE_ENDINGS = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".gif", ".bmp", ".tif", ".tiff"),
    *(".webp", ".avif", ".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".hif"),
)
# Where archivers, file servers and Windows keep thumbnails and deleted files.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN"}
_METADATA_NAMES = ("metadata.jsonl", "metadata.csv", "metadata.parquet", "_classes.csv")
_PART_LIST = re.compile(
    r"(instances_)?(train|val|valid|validation|trainval|test)(\d{4})?\.(txt|json)", re.IGNORECASE
)
_ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_ENDINGS)


def is_metadata(id_: str) -> bool:
    return id_.rpartition("/")[2].lower() in _METADATA_NAMES


def is_annotation(id_: str) -> bool:
    """Whether the file may hold an image's boxes or caption, or mark a labelling tool's export."""
    return id_.lower().endswith((".txt", ".json", ".xml", ".cls", ".data"))


def is_part_list(id_: str) -> bool:
    """Whether the file may list the images of a part, as those of VOC, YOLO and COCO do."""
    return bool(_PART_LIST.fullmatch(id_.rpartition("/")[2]))


def describes_images(id_: str) -> bool:
    """Whether the file is no image, but is read for what it says of the images."""
    return is_metadata(id_) or is_part_list(id_)


def is_zarr(folder_name: str, holds: Callable[[str], bool]) -> bool:
    return folder_name.lower().endswith(".zarr") or any(map(holds, _ZARR_MARKERS))


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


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
