"""Bad pictures: blurred, dark, bright, blank or tiny ones."""

from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.spoilt import FAULTS, MEASURES
from anlle.tasks.checks.check import Case, Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.column import Column
from anlle.tasks.checks.evidence import Evidence, Found

_REASONS = {
    "tiny": "{width} x {height} pixels, where less than {limit:.0f} x {limit:.0f} is flagged",
    "blank": "it spans {measure:.0f} of 255 grey levels, where less than {limit:.0f} is flagged",
    "dark": "it reaches a level of {measure:.0f} of 255, where less than {limit:.0f} is flagged",
    "bright": "it is within {measure:.0f} levels of white, where less than {limit:.0f} is flagged",
    "blurred": "its sharpness is {measure:.2f}, where less than {limit:.2f} is flagged",
}


class Quality(Check):
    kind = "quality"
    title = "Bad pictures"
    about = "Each is much more blurred, dark, bright, blank or tiny than most, the worst first."
    columns = (
        Column(
            "quality",
            "text",
            "picture's fault",
            "blurred, dark, bright, blank or tiny; else empty",
            colouring="category",
            when_empty="no fault",
        ),
        Column(
            "sharpness",
            "score",
            "sharpness",
            "Near 0 if all its edges are soft; 0.3 or more for most sharp photographs",
            colouring="lowest",
        ),
        Column("width", "integer", "width", "The width of its file in pixels, if it is a file"),
        Column("height", "integer", "height", "The height of its file in pixels, if it is a file"),
    )
    details = ("quality_measure", "quality_limit")
    needs_pictures = True

    def why_unjudged(self, collection: Collection) -> str | None:
        if collection.photometry is None:
            return "the samples are not pictures"
        return collection.too_few and f"that {collection.too_few}"

    def compute(self, collection: Collection) -> dict[str, Any]:
        n, spoilt, measures = len(collection.rows), collection.spoilt, collection.photometry
        sizes = np.full((n, 2), -1) if collection.sizes is None else collection.sizes
        sharpness = np.full(n, np.nan)
        if measures is not None:
            sharpness[:] = measures[:, MEASURES.index("sharpness")]
        return {
            "quality": np.where(collection.dismissed.get(self.kind, False), "", spoilt.faults),
            "sharpness": sharpness,
            "width": sizes[:, 1],
            "height": sizes[:, 0],
            "quality_measure": spoilt.measures,
            "quality_limit": spoilt.limits,
        }

    def applies(self, found: Found) -> bool:
        return bool((found["width"] >= 0).any() or not np.isnan(found["sharpness"]).all())

    def flag(self, found: Found) -> Array:
        return np.asarray(found["quality"] != "")

    def order(self, found: Found) -> Array:
        return np.asarray(found["quality_measure"] / found["quality_limit"])

    def case(self, evidence: Evidence, input_: int) -> Case:
        fault = evidence["quality"][input_]
        reason = _REASONS[fault].format(
            width=evidence["width"][input_],
            height=evidence["height"][input_],
            measure=evidence["quality_measure"][input_],
            limit=evidence["quality_limit"][input_],
        )
        return Case([input_], f"{fault}: {reason}", [])

    def statistics(self, found: Found) -> dict[str, Any]:
        return {fault: int((found["quality"] == fault).sum()) for fault in FAULTS}
