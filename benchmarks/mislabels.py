"""Wrong labels that people gave, beside two forms of cleanlab on the same features.

It reads cifar.zip from ANLLE_DATA_DIR: CIFAR-10 images (Krizhevsky 2009) with the crowd's labels
of CIFAR-10N (Wei and others 2022). ANLLE_STORE may keep the features. The constants were chosen on
the even rows of the training part, so the odd rows are scored on their own as well.

cleanlab is no dependency. Install `cleanlab[datalab]` to have its figures.
"""

import os
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, precision_recall_fscore_support
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

from anlle import open_run
from anlle.lle_ops.blocks.rows import Array
from benchmarks.findings import Collection
from benchmarks.harness import Line, anlle

_F1_TARGETS = {"majority": 0.63, "single": 0.80, "worst": 0.87}


def mislabels(scratch: Path) -> Iterator[Line]:
    with zipfile.ZipFile(Path(os.environ["ANLLE_DATA_DIR"], "cifar.zip")) as archive:
        archive.extractall(scratch)
    store = Path(os.environ.get("ANLLE_STORE") or scratch / "store")
    anlle(store, "run", scratch / "cifar/images", "--direct")
    run, labels = open_run(store), pd.read_csv(scratch / "cifar/labels.csv", index_col="file")
    labels = labels[labels.index.str.startswith("train/")]
    vectors = pd.DataFrame(run.features(), index=run.ids).loc[labels.index].to_numpy()
    yield from compared(vectors, labels, scratch)


def compared(vectors: Array, labels: pd.DataFrame, scratch: Path) -> Iterator[Line]:
    """Run on the same vectors with each column of `labels`. The `original` one counts as true."""
    points, (classes, truth) = normalize(vectors), np.unique(labels.original, return_inverse=True)
    for name in ("original", *_F1_TARGETS):
        given = np.searchsorted(classes, labels[name])
        each = Collection("cifar", points, given, scratch)
        table, peers, wrong = each.findings(), _peers(each), given != truth
        flags, work = table.is_mislabel.to_numpy(), f"`{name}`, {wrong.mean():.1%} wrong"
        estimate = open_run(scratch / "findings").stage("findings").attrs["label_error_rate"]
        yield Line(f"{work}: estimated", f"{estimate:.1%}")
        if name == "original":
            others = "".join(f"; {peer} {theirs.mean():.1%}" for peer, theirs in peers.items())
            yield Line(
                f"{work}: flagged", f"{flags.mean():.1%}{others}", "1%", flags.mean() <= 0.01
            )
            continue
        precision, _, f1 = _scores(flags, wrong)
        is_best = all(f1 > _scores(theirs, wrong)[2] for theirs in peers.values())
        yield Line(
            work,
            f"{_text(flags, wrong)}, AP {average_precision_score(wrong, table.mislabel_score):.2f}",
            f"F1 {_F1_TARGETS[name]} at a precision of 0.8, and above cleanlab's",
            f1 >= _F1_TARGETS[name] and precision >= 0.8 and is_best,
        )
        yield Line(f"{work}: odd rows alone", _text(flags[1::2], wrong[1::2]))
        for peer, theirs in peers.items():
            yield Line(f"{work}: {peer}", _text(theirs, wrong))
        accepted = table.suggested.where(flags, table.label) == truth.astype(str)
        yield Line(f"{work}: after accepting every flag", f"{1 - accepted.mean():.1%} wrong")


def _peers(each: Collection) -> dict[str, Array]:
    """Return the flags of each form of cleanlab, if it is installed."""
    if not find_spec("cleanlab"):
        return {}
    from cleanlab.filter import find_label_issues

    model = LogisticRegression(max_iter=1000)
    predicted = cross_val_predict(model, each.points, each.labels, cv=5, method="predict_proba")
    return {
        "cleanlab from features": each.cleanlab("label").is_label_issue.to_numpy(),
        "cleanlab from logistic regression": find_label_issues(each.labels, predicted, n_jobs=1),
    }


def _scores(flags: Array, wrong: Array) -> tuple[float, float, float]:
    precision, recall, f1, _ = precision_recall_fscore_support(wrong, flags, average="binary")
    return float(precision), float(recall), float(f1)


def _text(flags: Array, wrong: Array) -> str:
    return "precision {:.2f}, recall {:.2f}, F1 {:.3f}".format(*_scores(flags, wrong))
