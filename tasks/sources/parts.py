"""The names by which a training, validation or test part is known."""

import re

_PART = re.compile(
    r"(?<![a-z])(trainval|train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?)"
    r"(?:set|data)?(?![a-z])"
)
_SHORT = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_STAGE = {"train": 0, "trainval": 0, "val": 1, "dev": 1, "test": 3}


def part_in(name: str) -> str:
    """The word for a part in a name, such as `train` in `train-00000-of-00002.parquet`, or ""."""
    match = _PART.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return match[1] if match else ""


def plain_part(name: str) -> str:
    """As `part_in`, but with one spelling for each part: `val` for `Validation` too."""
    return _SHORT.get(word := part_in(name), word)


def stage_of(name: str) -> int:
    """How late a part is used. One of an unknown name lies between validation and test."""
    return _STAGE.get(plain_part(name), 2)


def is_part_name(name: str) -> bool:
    """Whether a name says no more than a part, as `train2017` does and `steam_train` does not."""
    rest = r"(?:[-_. \d]|set|data|split|images?|imgs?)*"
    return (
        bool(re.fullmatch(f"{rest}{part}{rest}", name.lower()))
        if (part := part_in(name))
        else False
    )
