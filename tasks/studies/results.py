"""A study's folder, and what the command says of it."""

import csv
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anlle.lle_ops.errors import InputError
from anlle.lle_ops.wording import counted
from anlle.store.files import replacing
from anlle.store.locations import Location
from anlle.tasks.display.figures import save
from anlle.tasks.display.text import as_spreadsheet_text, text_table
from anlle.tasks.output.safe_paths import SafePaths, on_disk
from anlle.tasks.studies.study import Outcome, Row, Study, squared_up

TABLE = "results.csv"
_MOST_ERRORS_SHOWN = 5


@dataclass(frozen=True)
class Results:
    """`cached` trials computed nothing. `errors` counts those without a result, by the reason."""

    name: str
    trials: int
    cached: int
    errors: dict[str, int]
    caption: str
    summary: list[Row]
    rows: list[Row]
    table: str
    figures: list[str]

    def text(self) -> str:
        errors = list(self.errors.items())[:_MOST_ERRORS_SHOWN]
        parts = [
            f"Study {self.name}: {self.trials} trials, {self.cached} of them cached",
            f"{self.caption}\n{text_table(self.summary, floats='.3f')}",
            "\n".join(
                f"No result for {counted(count, 'trial')}: {reason}" for reason, count in errors
            ),
            "\n".join(f"Wrote {path}" for path in (self.table, *self.figures)),
        ]
        return "\n\n".join(filter(None, parts))


def checked_folder(study: Study, output: str | Path | None, store: Location) -> Path:
    """Where the results will go. What would stop them is said now, not after the work."""
    folder = on_disk(output or f"{study.name}-study").expanduser().resolve()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is no writable folder. Change -o.")
    sources: set[Path | str] = set()
    for trial in study.trials:
        with suppress(InputError):  # The trial's row will say so.
            sources.update(trial.config().source.inputs)
    for file in (TABLE, f"{study.name}.png"):
        SafePaths(store, sources).check(folder / file)
    return folder


def write_results(study: Study, outcomes: Sequence[Outcome], folder: Path) -> Results:
    errors = Counter(outcome.error for outcome in outcomes if outcome.error)
    if errors.total() == len(outcomes):
        raise InputError(f"No trial gave a result. {errors.most_common(1)[0][0]}")
    conclusion = study.conclude(outcomes)
    rows = squared_up(conclusion.rows)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / TABLE) as draft:
        _write_csv(draft, rows)
    figures = {folder / f"{stem}.png": figure for stem, figure in conclusion.figures.items()}
    for path, figure in figures.items():
        save(figure, path)
    return Results(
        name=study.name,
        trials=len(outcomes),
        cached=sum(outcome.cached for outcome in outcomes),
        errors=dict(errors.most_common()),
        caption=conclusion.caption,
        summary=squared_up(conclusion.summary),
        rows=rows,
        table=str(folder / TABLE),
        figures=list(map(str, figures)),
    )


def _write_csv(path: Path, rows: Sequence[Row]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, float):
            return f"{value:.8g}"
        return as_spreadsheet_text(value) if isinstance(value, str) else value

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0])
        writer.writerows(map(cell, row.values()) for row in rows)
