"""Values of `source.label_pattern` to suggest, where the ids seem to hold labels."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence

from anlle.tasks.sources.parts import is_part_name

_IN_THE_NAME = (
    "([^/]+?)[-_.]+[0-9]+[.][^./]+$",  # red_oak_12.png
    "(?:^|/)([^/0-9]*[A-Za-z])[^/0-9A-Za-z]*[0-9]+[)]?[.][^./]+$",  # oak12.png, oak (12).png
    "[-_.]([^-_./0-9]+)[.][^./]+$",  # 12_oak.png
    "(?:^|/)([^-_./]+)[-_.][^/]*[.][^./]+$",  # oak_f3a9.png
    "(?:^|/)(?:train|val|test)[a-z]*[-_]([^/]+)/",  # train_oak/12.png
    "([^/]+)[-_](?:train|val|test)[a-z]*/",  # oak_train/12.png
)
_FROM_A_CAMERA = re.compile(
    r"_?(img|image|dsc[fn]?|pxl|photo|frame|screenshot|(19|20)\d\d)(?![a-z]).*", re.IGNORECASE
)
_LEAST_CLASS_SIZE = 3
_LEAST_SHARE = 0.9


def as_option(pattern: str) -> str:
    return f"--set {shlex.quote(f'source.label_pattern={pattern}')}"


def folder_pattern(level: int) -> str:
    return "^" + "[^/]+/" * (level - 1) + "([^/]+)/"


def hints_from_names(ids: Sequence[str]) -> list[str]:
    """A warning, if some pattern sorts nearly all of the files into a few classes."""
    for pattern in _IN_THE_NAME:
        sizes = Counter(match[1] for match in map(re.compile(pattern).search, ids) if match)
        classes = [
            name
            for name, size in sizes.items()
            if size >= _LEAST_CLASS_SIZE
            and not (_FROM_A_CAMERA.fullmatch(name) or is_part_name(name))
        ]
        if len(classes) > 1 and sum(sizes[name] for name in classes) >= _LEAST_SHARE * len(ids):
            return [
                f"The files' paths seem to hold {len(sizes):,} classes, such as "
                f"{', '.join(classes[:3])}. To take the labels from them, use {as_option(pattern)}"
            ]
    return []
