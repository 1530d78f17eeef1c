"""Guarding against inputs that go missing or are read otherwise: refusing, alerting, holding."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from anlle.configs.schema import AUTO, TARGETS
from anlle.lle_ops.errors import InputError
from anlle.store.records import Alert, Hold, HoldReason
from anlle.tasks.pipeline.comparison import Comparison
from anlle.tasks.pipeline.history import History, settings_in
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS

# Long enough for a disk to fail at the start of a holiday.
GRACE = timedelta(days=30)


@dataclass(frozen=True)
class Losses:
    """What `run`, whose `catalog` is done, lacks of the runs before it."""

    history: History
    run: StoredRun

    def require_few_missing(self) -> None:
        """Refuse the run if more inputs are gone than `source.max_missing` allows."""
        allowed = self.history.config.source.max_missing
        if (
            allowed is None
            or not (since := self._since_last_reading)
            or since.lost_share <= allowed
        ):
            return
        raise InputError(
            f"{_missing(since)}, and source.max_missing allows {100 * allowed:g}%. Nothing was "
            f"changed. Check {_what_to_check(since)}, and run again. If they are gone for "
            "good, run once with --set source.max_missing=1."
        )

    def note(self) -> None:
        """Put into the record its holds, and the alerts and warnings that explain them."""
        record = self.run.record
        earlier = {hold.run: hold for hold in self.history.holds}
        for each in self._comparisons:
            if (reason := _reason_to_hold(each)) is None:
                continue
            run = each.then.record.run
            known = earlier.get(run)
            is_renewed = known is None or (known.reason == "settings" != reason)
            # A clock that is behind must not shorten the hold.
            start = max(record.started, each.then.record.started)
            until = known.until if known and not is_renewed else start + GRACE
            record.holds.append(Hold(run=run, reason=reason, until=until))
            kept = f"Run {run} is kept until {until:%Y-%m-%d}"
            is_previous = each.then.record is self.history.previous
            if is_previous and each.has_same_reading_settings and each.reading_change:
                record.alerts.append(_reading_alert(each, *each.reading_change, kept))
            if each is self._since_last_reading and each.is_mass_loss:
                record.alerts.insert(0, _loss_alert(each, kept))
            elif reason == "removal" and known and known.reason == "removal":
                record.warnings.append(f"Still, {_missing(each)}. {kept}.")
            if reason == "source" and each.then.record is self.history.newest:
                record.warnings.append(
                    f"Two sources share the name {record.name!r} in this store: "
                    f"{each.then.record.source} and now {record.source}. Give each config a "
                    f"`name` of its own. {kept}."
                )

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        """A comparison with each earlier run, newest first. A named data set has none."""
        if self.history.config.source.dataset is not None:
            return []
        store, is_auto = self.run.store, self.history.config.features.model == AUTO
        return [
            Comparison(StoredRun(store, each), self.run, is_auto)
            for each in self.history.candidates
        ]

    @cached_property
    def _since_last_reading(self) -> Comparison | None:
        """The comparison with the newest run of this source, whose inputs should still be there."""
        own = (c for c in self._comparisons if c.then.record.source == self.run.record.source)
        return next(own, self._comparisons[0] if self._comparisons else None)


def _reason_to_hold(since: Comparison) -> HoldReason | None:
    configs = since.then.record.config, since.now.record.config
    then, now = (settings_in(config, [*EMBEDDING_SECTIONS, "map"]) for config in configs)
    if since.is_other_collection:
        return "source"
    if since.is_mass_loss:
        return "removal"
    if not since.has_same_reading_settings:
        return "settings"
    if since.reading_change:
        return "reading"
    has_less = any(since.then.has(each) and not since.now.has(each) for each in TARGETS)
    return "settings" if then != now or has_less else None


def _loss_alert(since: Comparison, kept: str) -> Alert:
    message = (
        f"{_missing(since)}. If that was not meant, check {_what_to_check(since)}. {kept}, "
        "so bringing them back by then costs nothing."
    )
    if _is_mostly_overwritten(since):
        return Alert(kind="mass_change", message=message, ids=since.lost)
    return Alert(kind="mass_removal", message=message, ids=since.lost)


def _reading_alert(since: Comparison, clause: str, ids: list[str], kept: str) -> Alert:
    diff = f"`anlle diff {since.then.record.run} {since.now.record.run}`"
    message = f"{clause}. {diff} shows what changed. {kept}."
    return Alert(kind="reading_changed", message=message, ids=ids)


def _is_mostly_overwritten(since: Comparison) -> bool:
    return len(since.overwritten) > len(since.changes.removed)


def _what_to_check(since: Comparison) -> str:
    return "what wrote them" if _is_mostly_overwritten(since) else "that their disk is mounted"


def _missing(since: Comparison) -> str:
    example = f"all of {since.folder}/" if since.folder else since.lost[0]
    fates = ["are missing or unreadable"] if since.changes.removed else []
    fates += ["have other content"] if since.overwritten else []
    return (
        f"{len(since.lost):,} of the {since.n_before:,} inputs of run {since.then.record.run} "
        f"({since.lost_share:.1%}) {' or '.join(fates)} in {since.now.record.source}, such as "
        f"{example}"
    )
