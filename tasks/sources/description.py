"""How a source was read, in a few lines."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from anlle.configs.schema import BUILTIN, PIXELS, Config
from anlle.lle_ops.wording import counted
from anlle.tasks.display.text import one_line
from anlle.tasks.sources.base import Scan

_MOST_NAMED, _MOST_COLUMNS = 4, 8


def described(scan: Scan, shape: list[int]) -> str:
    """Return the text of `Read as`, for a scan whose samples have this `shape`."""
    told, labels = scan.read_as, Counter(scan.labels.tolist())
    sides = " x ".join(map(str, shape))
    size = f"samples of {shape[0]:,} features" if len(shape) == 1 else f"images of {sides}"
    lines = [f"{len(scan.ids):,} {size}", f"ids from {told.ids}"]
    unlabelled = labels.pop("", 0)
    if labels:
        rest = f", {unlabelled:,} unlabelled" if unlabelled else ""
        classes = f"{counted(len(labels), 'class', 'classes')} ({_some(sorted(labels))}){rest}"
        lines.append(f"labels from {told.labels or 'the source'}: {classes}")
    else:
        lines.append("no labels (source.labels)")
    if scan.parts is not None:
        parts = Counter(scan.parts.tolist()).most_common()
        sizes = _some([f"{name or 'none'} {count:,}" for name, count in parts])
        lines.append(f"parts from {told.parts}: {sizes}")
    if scan.groups is not None:
        groups = Counter(scan.groups.tolist())
        rest = f", and {counted(n, 'input')} in none" if (n := groups.pop("", 0)) else ""
        lines.append(f"groups from {told.groups}: {len(groups):,} ({_some(list(groups))}){rest}")
    if names := list(scan.user_columns):
        lines.append(f"{counted(len(names), 'further column')}: {_some(names, _MOST_COLUMNS)}")
    skipped = [f"{counted(len(scan.skipped), 'input')} skipped"] if scan.skipped else []
    lines.append("; ".join([*skipped, *told.notes]))
    return "\n".join(map(one_line, filter(None, lines)))


def with_features(scan: Mapping[str, Any], config: Config) -> str:
    """Return `Read as` for a scan with these attributes, with what its images are compared by."""
    if len(scan["shape"]) == 1:
        return str(scan["read_as"])
    model = config.model_for(scan["shape"])
    means = {PIXELS: "their pixels", BUILTIN: "the built-in model, DINOv2-small"}.get(model, model)
    first, _, rest = scan["read_as"].partition("\n")
    return f"{first}, compared by {one_line(means)} (features.model)\n{rest}"


def label_origin(description: str) -> str:
    """Where the labels come from, by what `described` said; empty if there are none."""
    # Stored runs have all in one line, and spell the plural with brackets.
    found = re.search(r"(?:; |\n)labels from (.*?): [\d,]+ class", description, re.DOTALL)
    return found[1] if found else ""


def _some(names: list[str], most: int = _MOST_NAMED) -> str:
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "")
