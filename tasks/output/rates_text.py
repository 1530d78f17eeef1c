"""The rates of findings by a column, as a document and as a table."""

from typing import Any

import numpy as np

from anlle.lle_ops.wording import counted
from anlle.tasks.display.text import one_line, shortened, text_table

_MOST_SHOWN, _WIDEST_VALUE = 30, 40


def flat_rate_rows(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Return those rows as the columns of a file."""
    table = {name: np.array([row[name] for row in rows]) for name in ("value", "inputs")}
    for kind in list(rows[0])[2:]:
        for field, name in {"count": "", "rate": "_rate", "stands_out": "_stands_out"}.items():
            table[kind + name] = np.array([row[kind][field] for row in rows])
    return table


def rates_text(column: str, rows: list[dict[str, Any]]) -> str:
    def cell(found: dict[str, Any]) -> str:
        rate = f" ({found['rate']:.1%})" * bool(found["count"])
        return f"{found['count']:,}{rate}{' *' * found['stands_out']}"

    kinds = list(rows[0])[2:]
    shown = [
        {"value": shortened(row["value"], _WIDEST_VALUE) or "(none)", "inputs": row["inputs"]}
        | {kind: cell(row[kind]) for kind in kinds}
        for row in rows[:_MOST_SHOWN]
    ]
    lines = [f"By {one_line(column)}, the worst first", text_table(shown)]
    if len(rows) > len(shown):
        lines.append(f"and {counted(len(rows) - len(shown), 'more value')}, which -o writes too")
    if any(row[kind]["stands_out"] for row in rows for kind in kinds):
        return "\n".join([*lines, "* More than chance explains, beside the other values."])
    return "\n".join([*lines, "No value has more findings than chance explains."])
