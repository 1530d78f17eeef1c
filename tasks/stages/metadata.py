"""The user's own columns. No other stage reads them, so editing them repeats no other."""

import re
from typing import Literal

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import Attribute, Values
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import Inspected, Statistics, View

Kind = Literal["text", "whole", "real"]

# `007` and a number of twenty digits are names, which would not survive as numbers.
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_REAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
# Only this form could have a comma for another reason than as the decimal mark.
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")


class MetadataView(View):
    """An array of text for each of the `names`, with a row for each input of the catalog.

    `kinds` says which of them hold nothing but numbers and gaps.
    """

    names = Attribute[list[str]]()
    kinds = Attribute[list[Kind]]()

    def cells(self, number: int) -> Array:
        return self.group[_stored_name(number)][:]

    def statistics(self, run: Inspected) -> Statistics:
        def row(number: int) -> dict[str, object]:
            cells = self.cells(number)
            told = {"column": self.names[number], "kind": self.kinds[number]}
            return told | {
                "values": len(set(cells.tolist()) - {""}),
                "gaps": int((cells == "").sum()),
            }

        return {"columns": list(map(row, range(len(self.names))))}


def compute(context: Context) -> Result:
    assert context.scan is not None
    result, names, kinds = Result(), context.scan.attrs["user_columns"], []
    for name in map(_stored_name, range(len(names))):
        result.values[Values("entry", stored_as=name)] = cells = context.scan[name][:]
        kinds.append(_kind(cells))
    result.values |= {MetadataView.names: names, MetadataView.kinds: kinds}
    return result


def _stored_name(number: int) -> str:
    """The user's own name for a column could be a path, and so never names an array."""
    return f"column_{number}"


def _kind(cells: Array) -> Kind:
    values = set(cells.tolist()) - {""}
    if all(map(_WHOLE.fullmatch, values)):
        return "whole"
    if not all(_THOUSANDS.fullmatch(each) for each in values if "," in each):
        values = {each.translate(str.maketrans(",.", ".,")) for each in values}
    # The versions 1.1 and 1.10 differ.
    is_real = all(map(_REAL.fullmatch, values)) and len(set(map(float, values))) == len(values)
    return "real" if is_real else "text"


STAGE = Stage(
    MetadataView, compute, 1, settings=lambda facts: {"content": facts.content["metadata"]}
)
