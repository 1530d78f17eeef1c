"""How a source was read, in a line or two."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from anlle.configs.schema import BUILTIN, PIXELS, Config
from anlle.lle_ops.wording import counted
from anlle.tasks.sources.base import Scan

_MOST_NAMED = 4


def described(scan: Scan, shape: list[int]) -> str:
    """Return the text of `Read as`, for a scan whose samples have this `shape`."""
    told, labels = scan.read_as, Counter(scan.labels.tolist())
    sides = " x ".join(map(str, shape))
    size = f"samples of {shape[0]:,} features" if len(shape) == 1 else f"images of {sides}"
    clauses = [f"{len(scan.ids):,} {size}", f"ids from {told.ids}"]
    unlabelled = labels.pop("", 0)
    if labels:
        rest = f", {unlabelled:,} unlabelled" if unlabelled else ""
        classes = f"{counted(len(labels), 'class', 'classes')} ({_some(sorted(labels))}){rest}"
        clauses.append(f"labels from {told.labels or 'the source'}: {classes}")
    else:
        clauses.append("no labels (source.labels)")
    parts = Counter([] if scan.parts is None else filter(None, scan.parts.tolist()))
    if parts:
        sizes = _some([f"{name} {count:,}" for name, count in parts.most_common()])
        clauses.append(
            f"parts from {told.parts}: {sizes} (to test on them, set split.kind = 'source')"
        )
    if scan.skipped:
        clauses.append(f"{counted(len(scan.skipped), 'input')} skipped")
    return "; ".join([*clauses, *told.notes])


def with_features(scan: Mapping[str, Any], config: Config) -> str:
    """Return `Read as` for a scan with these attributes, with what its images are compared by."""
    if len(scan["shape"]) == 1:
        return str(scan["read_as"])
    model = config.model_for(scan["shape"])
    means = {PIXELS: "their pixels", BUILTIN: "the built-in model, DINOv2-small"}.get(model, model)
    return f"{scan['read_as']}; compared by {means} (features.model)"


def label_origin(description: str) -> str:
    """Where the labels come from, by what `described` said; empty if there are none."""
    # Stored runs also spell the plural with brackets, so the pattern ends before it.
    found = re.search(r"; labels from (.*?): [\d,]+ class", description, re.DOTALL)
    return found[1] if found else ""


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (", ..." if len(names) > _MOST_NAMED else "")
