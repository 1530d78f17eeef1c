"""A check as someone might add one: it flags the inputs whose vectors are longest."""

import numpy as np

from anlle.tasks.checks.check import Case, Check
from anlle.tasks.checks.column import Column


class Heavy(Check):
    kind = "heavy"
    title = "Heavy inputs"
    about = "The heaviest come first."
    columns = (Column("ink", "score", "amount of ink", "The sum of its values", colouring="score"),)
    details = ("ink_limit",)

    def compute(self, collection):
        ink = collection.points[:].sum(axis=1, dtype=float)[collection.rows]
        return {"ink": ink, "ink_limit": float(np.sort(ink)[-4])}

    def flag(self, found):
        return found["ink"] > found["ink_limit"]

    def order(self, found):
        return -found["ink"]

    def case(self, evidence, input_):
        return Case([input_], f"It has {evidence['ink'][input_]:.0f} of ink", [])
