"""The alerts about what a run's inputs brought: new classes, strangers, errors and faults."""

from collections.abc import Iterator

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.scores.classes import labels_of
from anlle.lle_ops.wording import counted
from anlle.store.groups import DamagedError
from anlle.store.records import Alert, RunRecord
from anlle.tasks.checks.registry import CHECKS, fault_kinds
from anlle.tasks.display.text import one_line, shortened
from anlle.tasks.pipeline.history import settings_in
from anlle.tasks.results.arrivals import novelty
from anlle.tasks.results.cases import Cases
from anlle.tasks.results.news import newly_flagged
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.arrivals import ArrivalsView
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.recipe import CONTINUES
from anlle.tasks.stages.suggest import SuggestView

_NAMED_LABELS, _LABEL_WIDTH = 5, 60


def growth_alerts(run: StoredRun, previous: RunRecord | None) -> list[Alert]:
    """The alerts about what has changed since the `previous` run. Each is raised only once."""
    if previous is None or not run.has("findings"):
        return []
    before = StoredRun(run.store, previous)
    if before.key(CatalogView.stage) == run.key(CatalogView.stage):
        return []
    alerts: list[Alert] = []
    for check in (
        _new_labels,
        _unlabelled_groups,
        _unfamiliar_arrivals,
        _accuracy_drop,
        _new_findings,
    ):
        try:
            alerts += check(run, before)
        except DamagedError as error:
            warning = f"Some alerts could not be checked, because {error.path} {error.problem}."
            run.record.warnings += [] if warning in run.record.warnings else [warning]
    return alerts


def _new_labels(run: StoredRun, before: StoredRun) -> Iterator[Alert]:
    """An alert for labels that the last run did not have, if mostly new samples carry them.

    A new label on earlier samples is a renamed class or a person's decision, and no news.
    """
    catalog, earlier = CatalogView.of(run), CatalogView.of(before)
    labels, known = catalog.labels[:].tolist(), {"", *earlier.labels[:].tolist()}
    if not (entries := np.flatnonzero([label not in known for label in labels])).size:
        return
    names, code = np.unique(catalog.labels[entries], return_inverse=True)
    arrived = ~np.isin(catalog.hashes[entries], earlier.hashes)
    is_new = np.bincount(code, arrived) > np.bincount(code) / 2
    if not is_new.any():
        return
    ids, new = catalog.ids[entries[is_new[code]]].tolist(), names[is_new].tolist()
    shown = ", ".join(f'"{shortened(one_line(n), _LABEL_WIDTH)}"' for n in new[:_NAMED_LABELS])
    more = f" and {len(new) - _NAMED_LABELS:,} more" if len(new) > _NAMED_LABELS else ""
    yield Alert(
        kind="new_class",
        message=f"{counted(len(ids), 'input has', 'inputs have')} a label that the last run "
        f"did not: {shown}{more}. "
        "Check that it is a new class, and no misspelling of a known one.",
        ids=ids,
    )


def _unlabelled_groups(run: StoredRun, before: StoredRun) -> Iterator[Alert]:
    from anlle.lle_ops.scores.surprises import own_groups

    if not _has_arrivals_since(run, before):
        return
    convex = ConvexView.of(run)
    rows = np.setdiff1d(ArrivalsView.of(run).rows[:], run.rows[run.labels != ""])
    rows, first_copy = np.intersect1d(rows, convex.sets.rows), convex.sets.first_copy[run.rows]
    n_sets = len(convex.sets.rows)
    if not len(rows) or not (groups := own_groups(convex.graph(rows), rows, n_sets)):
        return
    ids = [id_ for group in groups for id_ in run.ids[np.isin(first_copy, rows[group])].tolist()]
    formed = "a group" if len(groups) == 1 else f"{len(groups):,} groups"
    yield Alert(
        kind="new_class",
        message=f"{len(ids):,} unlabelled arrivals form {formed} of their own. Look at them and, "
        "if they are a new class, label a few.",
        ids=ids,
    )


def _unfamiliar_arrivals(run: StoredRun, before: StoredRun) -> Iterator[Alert]:
    from anlle.lle_ops.scores.surprises import unfamiliar

    if not _has_arrivals_since(run, before):
        return
    arrivals, earlier = ArrivalsView.of(run), ArrivalsView.of(before)
    if arrivals.family != earlier.family:
        return
    is_far = unfamiliar(arrivals.distance[:], ConvexView.of(before).nearest)
    if not is_far.any():
        return
    inputs = np.flatnonzero(np.isin(run.rows, arrivals.rows[:][is_far]))
    values = novelty(run)[inputs]
    yield Alert(
        kind="unfamiliar_arrivals",
        message=f"{is_far.sum():,} of {counted(len(is_far), 'new sample')} "
        f"{'is' if is_far.sum() == 1 else 'are'} unlike anything that was there before "
        f"(median novelty {np.median(values):.1f}, where 1 is usual). Check where "
        "they came from, and whether they belong.",
        ids=run.ids[inputs[np.argsort(-values, kind="stable")]].tolist(),
    )


def _accuracy_drop(run: StoredRun, before: StoredRun) -> Iterator[Alert]:
    """An alert if the suggestions got worse, under the same features and split."""
    from anlle.lle_ops.scores.surprises import has_dropped

    if not before.key(SuggestView.stage) or _measured_on(run) != _measured_on(before):
        return
    now, was = SuggestView.of(run), SuggestView.of(before)
    if now.accuracy is None or was.accuracy is None:
        return
    if not has_dropped(was.accuracy, was.n_scored, now.accuracy, now.n_scored):
        return
    catalog, earlier, entries = CatalogView.of(run), CatalogView.of(before), _contradicted(run)
    entries = entries[~np.isin(catalog.hashes[entries], earlier.hashes[_contradicted(before)])]
    # A wrong label also sways its neighbours' votes, so what came or changed is listed first.
    known = set(zip(earlier.hashes.tolist(), earlier.labels[:].tolist(), strict=True))
    given = zip(catalog.hashes[entries].tolist(), catalog.labels[entries].tolist(), strict=True)
    order = np.argsort([each in known for each in given], kind="stable")
    yield Alert(
        kind="accuracy_drop",
        message=f"The accuracy of the suggested labels fell from {was.accuracy:.1%} to "
        f"{now.accuracy:.1%}, which is more than chance explains. Check the labels of the inputs "
        "that their neighbours now contradict.",
        ids=catalog.ids[entries[order]].tolist(),
    )


def _new_findings(run: StoredRun, before: StoredRun) -> Iterator[Alert]:
    """An alert for faults that the last run, with the same features, did not have.

    Outliers have an alert of their own, which also knows how far is usual for an arrival.
    """
    features = [settings_in(each.record.config, ["features"]) for each in (run, before)]
    if not before.has("findings") or features[0] != features[1]:
        return
    now, then = Cases(run), Cases(before)
    kinds = (k for k in fault_kinds() if k != "outliers" and CHECKS[k] in then.stage.checks)
    found = {kind: inputs for kind in kinds if len(inputs := newly_flagged(now, then, kind))}
    if found:
        counts = ", ".join(
            f"{kind} in {counted(len(each), 'input')}" for kind, each in found.items()
        )
        yield Alert(
            kind="new_findings",
            message=f"New since the last run: {counts}.",
            ids=list(
                dict.fromkeys(id_ for each in found.values() for id_ in run.ids[each].tolist())
            ),
        )


def _has_arrivals_since(run: StoredRun, before: StoredRun) -> bool:
    """Whether the run's arrivals are news. One that only relabels keeps those of the last run."""
    arrivals, listed = ArrivalsView.of(run), IngestView.stage
    follows = arrivals.settings.get(CONTINUES) == before.key(ArrivalsView.stage)
    return bool(len(arrivals.rows)) and follows and run.key(listed) != before.key(listed)


def _measured_on(run: StoredRun) -> object:
    return settings_in(run.record.config, ["features", "split"])


def _contradicted(run: StoredRun) -> Array:
    """The rows of the catalog whose label is not the suggested one."""
    suggest = SuggestView.of(run)
    suggested = labels_of(suggest.suggested[run.entries], suggest.classes[:])
    return np.asarray(run.entries[(run.labels != "") & (suggested != run.labels)])
