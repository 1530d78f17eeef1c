"""The alerts about what a run's inputs brought: new classes, strangers, errors and faults."""

from collections.abc import Iterator, Sequence

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import lookup
from anlle.lle_ops.scores.classes import class_codes, class_of_each, labels_of
from anlle.lle_ops.wording import counted
from anlle.store.groups import DamagedError
from anlle.store.records import Alert, DatedAlert, RunRecord
from anlle.tasks.checks.registry import CHECKS, fault_kinds
from anlle.tasks.display.text import one_line, shortened
from anlle.tasks.pipeline.history import settings_in
from anlle.tasks.results.arrivals import is_arrival, novelty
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
_RECENT_ALERTS = 20


def note_news(run: StoredRun, earlier: Sequence[StoredRun]) -> None:
    """Put into the record what has arrived, and the alerts about it. Each is raised only once.

    `earlier` starts with the run that this one continues. When missing inputs return, that is not
    the last run, and then only that is news which neither of the two had.
    """
    record = run.record
    record.arrivals = []
    if not earlier or not run.has("findings"):
        return
    if any(each.key(CatalogView.stage) == run.key(CatalogView.stage) for each in earlier):
        return
    checks = _new_labels, _unlabelled_groups, _unfamiliar_arrivals, _accuracy_drop, _new_findings
    try:
        record.arrivals = _arrivals(run, earlier)
    except DamagedError as error:
        _warn(record, error)
    for check in checks:
        try:
            record.alerts += check(run, earlier)
        except DamagedError as error:
            _warn(record, error)


def _warn(record: RunRecord, error: DamagedError) -> None:
    warning = f"Some alerts could not be checked, because {error.path} {error.problem}."
    record.warnings += [] if warning in record.warnings else [warning]


def recent_alerts(record: RunRecord, last: RunRecord | None) -> list[DatedAlert]:
    """The alerts of this run, and then those that the `last` one carried, newest first."""

    def dated(night: RunRecord) -> list[DatedAlert]:
        return [
            DatedAlert(run=night.run, raised=night.started, kind=each.kind, message=each.message)
            for each in night.alerts
        ]

    # A record of anlle 0.1 has only its own.
    carried = (last.recent_alerts or dated(last)) if last else []
    return [*dated(record), *carried][:_RECENT_ALERTS]


def _arrivals(run: StoredRun, earlier: Sequence[StoredRun]) -> list[str]:
    """The ids that came in this run. Until the samples change again, the stage keeps older ones."""
    before, *others = earlier
    arrivals, listed = ArrivalsView.of(run), IngestView.stage
    follows = arrivals.settings.get(CONTINUES) == before.key(ArrivalsView.stage)
    if not follows or run.key(listed) == before.key(listed):
        return []
    rows = arrivals.rows[:]
    for other in others:
        rows = rows[lookup(IngestView.of(other).hashes, run.hashes[rows]) < 0]
    return list(run.ids[np.isin(run.rows, rows)].tolist())


def _new_labels(run: StoredRun, earlier: Sequence[StoredRun]) -> Iterator[Alert]:
    """An alert for labels that the last run did not have, if mostly new samples carry them.

    A new label on earlier samples is a renamed class or a person's decision, and no news.
    """
    catalog, before = CatalogView.of(run), [CatalogView.of(each) for each in earlier]
    labels, known = catalog.labels[:].tolist(), {""}.union(*(c.labels[:].tolist() for c in before))
    if not (entries := np.flatnonzero([label not in known for label in labels])).size:
        return
    names, code = np.unique(catalog.labels[entries], return_inverse=True)
    arrived = ~np.isin(catalog.hashes[entries], np.concatenate([each.hashes for each in before]))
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


def _unlabelled_groups(run: StoredRun, earlier: Sequence[StoredRun]) -> Iterator[Alert]:
    from anlle.lle_ops.scores.surprises import SMALLEST_GROUP, own_groups

    if not run.record.arrivals:
        return
    convex = ConvexView.of(run)
    rows = np.setdiff1d(run.rows[is_arrival(run)], run.rows[run.labels != ""])
    sets = convex.sets.of_row[np.intersect1d(rows, convex.sets.rows)]
    if len(sets) < SMALLEST_GROUP:
        return
    codes = _for_each_set(run, class_codes(run.labels)[1])
    codes[sets] = -1
    if not (groups := own_groups(convex.candidates_of_sets(), sets, codes)):
        return
    of_input = convex.sets.of_row[run.rows]
    ids = [id_ for group in groups for id_ in run.ids[np.isin(of_input, sets[group])].tolist()]
    formed = "a group" if len(groups) == 1 else f"{len(groups):,} groups"
    yield Alert(
        kind="new_class",
        message=f"{len(ids):,} unlabelled arrivals form {formed} of their own. Look at them and, "
        "if they are a new class, label a few.",
        ids=ids,
    )


def _unfamiliar_arrivals(run: StoredRun, earlier: Sequence[StoredRun]) -> Iterator[Alert]:
    from anlle.lle_ops.scores.surprises import nearest_class, unfamiliar

    if not run.record.arrivals:
        return
    arrivals, before = ArrivalsView.of(run), earlier[0]
    if arrivals.family != ArrivalsView.of(before).family:
        return
    is_news = np.isin(arrivals.rows[:], run.rows[is_arrival(run)])
    convex, labels = ConvexView.of(run), np.concatenate([before.labels, run.labels])
    codes_before, codes = np.split(class_codes(labels)[1], [len(before.labels)])
    beside = convex.sets.of_row[convex.columns[arrivals.rows[:][is_news]]]
    is_far = unfamiliar(
        arrivals.distance[:][is_news],
        nearest_class(beside, _for_each_set(run, codes)),
        ConvexView.of(before).nearest,
        _for_each_set(before, codes_before),
    )
    if not is_far.any():
        return
    inputs = np.flatnonzero(np.isin(run.rows, arrivals.rows[:][is_news][is_far]))
    values = novelty(run)[inputs]
    yield Alert(
        kind="unfamiliar_arrivals",
        message=f"{is_far.sum():,} of {counted(len(is_far), 'new sample')} "
        f"{'is' if is_far.sum() == 1 else 'are'} unlike anything that was there before "
        f"(median novelty {np.median(values):.1f}, where 1 is usual). Check where "
        "they came from, and whether they belong.",
        ids=run.ids[inputs[np.argsort(-values, kind="stable")]].tolist(),
    )


def _for_each_set(run: StoredRun, codes: Array) -> Array:
    """From the inputs' class `codes`, that of a labelled member of each set of copies, or -1."""
    sets = ConvexView.of(run).sets
    return class_of_each(codes, sets.of_row[run.rows], len(sets.rows))


def _accuracy_drop(run: StoredRun, earlier: Sequence[StoredRun]) -> Iterator[Alert]:
    """An alert if the suggestions got worse, under the same features and split."""
    if not all(_is_less_accurate(run, each) for each in earlier):
        return
    before = earlier[0]
    now, was = SuggestView.of(run), SuggestView.of(before)
    catalog, then, entries = CatalogView.of(run), CatalogView.of(before), _contradicted(run)
    entries = entries[~np.isin(catalog.hashes[entries], then.hashes[_contradicted(before)])]
    # A wrong label also sways its neighbours' votes, so what came or changed is listed first.
    known = set(zip(then.hashes.tolist(), then.labels[:].tolist(), strict=True))
    given = zip(catalog.hashes[entries].tolist(), catalog.labels[entries].tolist(), strict=True)
    order = np.argsort([each in known for each in given], kind="stable")
    yield Alert(
        kind="accuracy_drop",
        message=f"The accuracy of the suggested labels fell from {was.accuracy:.1%} to "
        f"{now.accuracy:.1%}, which is more than chance explains. Check the labels of the inputs "
        "that their neighbours now contradict.",
        ids=catalog.ids[entries[order]].tolist(),
    )


def _new_findings(run: StoredRun, earlier: Sequence[StoredRun]) -> Iterator[Alert]:
    """An alert for faults that the last run, with the same features, did not have.

    Outliers have an alert of their own, which also knows how far is usual for an arrival.
    """
    features = settings_in(run.record.config, ["features"])
    for each in earlier:
        if not each.has("findings") or settings_in(each.record.config, ["features"]) != features:
            return
    now, before = Cases(run), [Cases(each) for each in earlier]
    found: dict[str, Array] = {}
    for kind in fault_kinds():
        if kind != "outliers" and all(CHECKS[kind] in then.stage.checks for then in before):
            inputs, *others = (newly_flagged(now, then, kind) for then in before)
            for other in others:
                inputs = inputs[np.isin(inputs, other)]
            found |= {kind: inputs} if len(inputs) else {}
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


def _is_less_accurate(run: StoredRun, before: StoredRun) -> bool:
    from anlle.lle_ops.scores.surprises import has_dropped

    if not before.key(SuggestView.stage) or _measured_on(run) != _measured_on(before):
        return False
    now, was = SuggestView.of(run), SuggestView.of(before)
    if now.accuracy is None or was.accuracy is None:
        return False
    return has_dropped(was.accuracy, was.n_scored, now.accuracy, now.n_scored)


def _measured_on(run: StoredRun) -> object:
    return settings_in(run.record.config, ["features", "split"])


def _contradicted(run: StoredRun) -> Array:
    """The rows of the catalog whose label is not the suggested one."""
    suggest = SuggestView.of(run)
    suggested = labels_of(suggest.suggested[run.entries], suggest.classes[:])
    return np.asarray(run.entries[(run.labels != "") & (suggested != run.labels)])
