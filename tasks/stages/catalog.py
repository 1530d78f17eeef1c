"""What each input is called, how it is labelled and which sample it is."""

import numpy as np

from anlle.lle_ops.blocks.rows import Array, Rows
from anlle.lle_ops.blocks.samples import lookup
from anlle.tasks.sources.base import TEXT
from anlle.tasks.stages.context import Context, Result


def compute(context: Context) -> Result:
    scan = context.scan
    ids, labels, skipped = scan["ids"][:], scan["labels"][:], scan.attrs["skipped"]
    sample = lookup(context.input("ingest").hashes, scan.hashes)
    warnings = [*scan.attrs["warnings"], *_conflicts(ids, labels, sample)]
    if skipped:
        first = skipped[0]
        warnings.append(
            f"{len(skipped)} input(s) were skipped, such as {first['id']}: {first['reason']}"
        )
    arrays: dict[str, tuple[str, Rows]] = {
        "ids": ("entry", ids),
        "labels": ("entry", labels),
        "sample": ("entry", sample),
        "hashes": ("entry byte", scan["hashes"]),
        "skipped_ids": ("skipped", np.array([entry["id"] for entry in skipped], TEXT)),
        "skipped_reasons": ("skipped", np.array([entry["reason"] for entry in skipped], TEXT)),
    }
    return Result(arrays, {"columns": scan.attrs["columns"]}, warnings)


def _conflicts(ids: Array, labels: Array, sample: Array) -> list[str]:
    labelled = np.flatnonzero(labels != "")
    _, first, inverse = np.unique(sample[labelled], return_index=True, return_inverse=True)
    twin = labelled[first][inverse]
    differing = np.flatnonzero(labels[labelled] != labels[twin])
    if not len(differing):
        return []
    one, other = twin[differing[0]], labelled[differing[0]]
    return [
        f"{len(np.unique(twin[differing]))} identical sample(s) appear under different labels, "
        f"such as {ids[one]} ({labels[one]}) and {ids[other]} ({labels[other]})."
    ]
