"""A run's results as pandas tables."""

from collections.abc import Mapping
from html import escape
from typing import TYPE_CHECKING

from anlle.lle_ops.blocks.rows import Rows
from anlle.store.records import StageOutcome
from anlle.tasks.display.record_text import accuracy_rows, answer_lines, headline, stage_rows
from anlle.tasks.results.predictions import predicted_labels
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.results.table import flat
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.evaluate import EvaluateView

if TYPE_CHECKING:
    from pandas import DataFrame


def frame(table: Mapping[str, Rows]) -> "DataFrame":
    """Columns of the table of inputs as a DataFrame."""
    import pandas as pd

    columns = flat(table).items()
    return pd.DataFrame({name: v.tolist() if v.dtype.kind in "TU" else v for name, v in columns})


def stages(run: StoredRun) -> "DataFrame":
    import pandas as pd

    rows = [stage.model_dump() for stage in run.record.stages]
    return pd.DataFrame(rows, columns=list(StageOutcome.model_fields)).set_index("name")


def spectrum(run: StoredRun) -> "DataFrame":
    import pandas as pd

    eigen = EigenView.of(run)
    n_components, n_dims = eigen.values(None).shape
    levels = [range(n_components), range(1, n_dims + 1)]
    return pd.DataFrame(
        {"value": eigen.values(None)[:].ravel(), "residual": eigen.residuals(None)[:].ravel()},
        index=pd.MultiIndex.from_product(levels, names=["component", "dimension"]),
    )


def accuracy(run: StoredRun) -> "DataFrame":
    import pandas as pd

    columns = ["dimension", "embedding", "raw features", "PCA"]
    return pd.DataFrame(accuracy_rows(run.record), columns=columns).set_index("dimension")


def confusion(run: StoredRun, dims: int) -> "DataFrame":
    import pandas as pd

    pairs = pd.DataFrame(
        {"label": run.labels.tolist(), "predicted": predicted_labels(run, dims).tolist()}
    )
    counts = pairs[(pairs != "").all(axis=1)].value_counts().unstack(fill_value=0)
    classes = EvaluateView.of(run).classes[:].tolist()
    return counts.reindex(index=classes, columns=classes, fill_value=0)


def run_html(run: StoredRun) -> str:
    """From the record alone, so that it costs nothing and suits an unfinished run too."""
    import pandas as pd

    record = run.record
    tables = (rows for rows in (stage_rows(record), accuracy_rows(record)) if rows)
    notes = [*([record.error] if record.error else []), *record.warnings]
    return "".join(
        [
            f"<p><strong>{escape(headline(record))}</strong></p>",
            *(f"<p>{escape(line)}</p>" for line in answer_lines(record)),
            *(pd.DataFrame(rows).to_html(index=False, border=0) for rows in tables),
            *(f"<p>{escape(note)}</p>" for note in notes),
        ]
    )
