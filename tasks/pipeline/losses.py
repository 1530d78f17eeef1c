"""Guarding against inputs that go missing or are read otherwise: refusing, alerting, holding."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from anlle.configs.schema import AUTO, TARGETS
from anlle.lle_ops.errors import InputError
from anlle.store.records import Alert, Baseline, Hold, HoldReason, RunRecord
from anlle.tasks.pipeline.comparison import Comparison
from anlle.tasks.pipeline.history import History, settings_in
from anlle.tasks.pipeline.loss import MASS_SHARE, Loss
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.stage import EMBEDDING_SECTIONS

# Long enough for a disk to fail at the start of a holiday.
GRACE = timedelta(days=30)
# A slow loss holds a run when it is half way to its alert, so that the run is still a good one.
_HOLDING_SHARE = MASS_SHARE / 2


@dataclass(frozen=True)
class Losses:
    """What `run`, whose `catalog` is done, lacks of the runs before it."""

    history: History
    run: StoredRun

    def require_few_missing(self) -> None:
        """Refuse the run if more inputs are gone than `source.max_missing` allows."""
        allowed = self.history.config.source.max_missing
        if allowed is None or not self.since_last or not (loss := self.since_last.loss).ids:
            return
        if loss.share <= allowed:
            if not self._decline or self._decline.shortfall <= allowed * self._decline.n_before:
                return
            loss = self._decline
        raise InputError(
            f"{self._told(loss)}, and source.max_missing allows {100 * allowed:g}%. Nothing was "
            f"changed. Check {_what_to_check(loss)}, and run again. If they are gone for "
            "good, run once with --set source.max_missing=1."
        )

    def note(self) -> None:
        """Put into the record its holds, and the alerts and warnings that explain them."""
        record = self.run.record
        earlier = {hold.run: hold for hold in self.history.holds}
        for each in self._comparisons:
            run = each.then.record.run
            known, is_last_good = earlier.get(run), each is self._last_good
            if (reason := "removal" if is_last_good else _reason_to_hold(each, known)) is None:
                continue
            is_renewed = is_last_good or not known or (known.reason == "settings" != reason)
            until = known.until if known and not is_renewed else self.history.now + GRACE
            record.holds.append(Hold(run=run, reason=reason, until=until))
            kept = f"Run {run} is kept until {until:%Y-%m-%d}"
            is_previous = each.then.record is self.history.previous
            if is_previous and each.has_same_reading_settings and each.reading_change:
                record.alerts.append(_reading_alert(each, *each.reading_change, kept))
            if is_last_good and self._alarming:
                record.alerts.insert(0, self._loss_alert(self._alarming, kept))
            elif known and known.reason == reason == "removal" and each.loss.is_sudden:
                record.warnings.append(f"Still, {self._told(each.loss)}. {kept}.")
            if reason == "source" and each.then.record is self.history.newest:
                record.warnings.append(
                    f"Two sources share the name {record.name!r} in this store: "
                    f"{each.then.record.source} and now {record.source}. Give each config a "
                    f"`name` of its own. {kept}."
                )
        if self._decline and not self._alarming:
            record.baseline = self._baseline

    @property
    def earlier_paths(self) -> set[str]:
        """Where the earlier runs found this same collection."""
        return {c.then.record.source for c in self._comparisons if not c.is_other_collection}

    @cached_property
    def since_last(self) -> Comparison | None:
        return next((c for c in self._comparisons if c.then.record is self.history.last), None)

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
    def _baseline(self) -> Baseline | None:
        """The run from which losses add up: the one before them, or else the last."""
        if not (since := self.since_last) or not since.loss.is_read_alike:
            return None
        last, now = since.then.record, self.history.now
        if (
            (open_ := last.baseline)
            and (left := last.time_left(open_.until, now)) > timedelta()
            and self.history.is_whole(CatalogView.stage, open_.catalog)
            and not _was_let_through(last, self.run.record)
        ):
            return open_.model_copy(update={"until": now + (GRACE if since.loss.ids else left)})
        return Baseline(run=last.run, catalog=since.loss.then.key, until=now + GRACE)

    @cached_property
    def _decline(self) -> Loss | None:
        """The loss since the baseline, unless as many inputs have arrived as were lost."""
        if not self._baseline or not self.since_last:
            return None
        loss = self.since_last.loss
        if self._baseline.run != loss.run:
            then = CatalogView.at(self.run.store, self._baseline.catalog)
            loss = Loss(self._baseline.run, then, loss.now, is_read_alike=True)
        return loss if loss.shortfall else None

    @cached_property
    def _alarming(self) -> Loss | None:
        """The loss that raises an alert in this run, be it a slow or a sudden one."""
        if not (since := self.since_last) or not since.loss.ids or since.is_other_collection:
            return None
        if self._decline and self._decline.falls_short_by(MASS_SHARE):
            return self._decline
        return since.loss if since.loss.is_sudden else None

    @cached_property
    def _last_good(self) -> Comparison | None:
        """The run to hold for a loss that grew in this run: the one already held, or the last."""
        decline, since = self._decline, self.since_last
        is_growing = decline and since and since.loss.ids and decline.falls_short_by(_HOLDING_SHARE)
        if not (is_growing or self._alarming):
            return None
        held = {hold.run for hold in self.history.holds if hold.reason == "removal"}
        within = {run for run in held if decline and run >= decline.run}
        return next((c for c in self._comparisons[::-1] if c.then.record.run in within), since)

    def _loss_alert(self, loss: Loss, kept: str) -> Alert:
        message = (
            f"{self._told(loss)}. If that was not meant, check {_what_to_check(loss)}. {kept}, "
            "so bringing its inputs back by then costs nothing."
        )
        if _is_mostly_overwritten(loss):
            return Alert(kind="mass_change", message=message, ids=loss.ids)
        return Alert(kind="mass_removal", message=message, ids=loss.ids)

    def _told(self, loss: Loss) -> str:
        example = f"all of {loss.folder}/" if loss.folder else loss.ids[0]
        fates = ["are missing or unreadable"] if loss.changes.removed else []
        fates += ["have other content"] if loss.overwritten else []
        return (
            f"{len(loss.ids):,} of the {loss.n_before:,} inputs of run {loss.run} "
            f"({loss.share:.1%}) {' or '.join(fates)} in {self.run.record.source}, such as "
            f"{example}"
        )


def _was_let_through(last: RunRecord, now: RunRecord) -> bool:
    """Whether the user accepted the losses so far, by one run with `source.max_missing=1`."""
    before, allowed = (each.config["source"].get("max_missing") for each in (last, now))
    return bool(before == 1 and allowed != 1)


def _reason_to_hold(since: Comparison, known: Hold | None) -> HoldReason | None:
    records = since.then.record, since.now.record
    then, now = (settings_in(each.config, [*EMBEDDING_SECTIONS, "map"]) for each in records)
    if since.is_other_collection:
        return "source"
    if since.loss.is_sudden or (known and known.reason == "removal" and since.loss.shortfall):
        return "removal"
    if not since.has_same_reading_settings:
        return "settings"
    if since.reading_change:
        return "reading"
    has_less = any(since.then.has(each) and not since.now.has(each) for each in TARGETS)
    return "settings" if then != now or has_less or records[0].output != records[1].output else None


def _reading_alert(since: Comparison, clause: str, ids: list[str], kept: str) -> Alert:
    diff = f"`anlle diff {since.then.record.run} {since.now.record.run}`"
    message = f"{clause}. {diff} shows what changed. {kept}."
    return Alert(kind="reading_changed", message=message, ids=ids)


def _is_mostly_overwritten(loss: Loss) -> bool:
    return len(loss.overwritten) > len(loss.changes.removed)


def _what_to_check(loss: Loss) -> str:
    return "what wrote them" if _is_mostly_overwritten(loss) else "that their disk is mounted"
