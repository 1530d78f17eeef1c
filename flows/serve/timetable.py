"""A config's schedule in Prefect's terms.

Prefect plans with a cron library of its own, which reads steps, ranges and the two day fields
otherwise than cron does. So it gets the numbers that our reading of the line yields.
"""

import calendar
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import cast

from cronsim import CronSim
from prefect import schedules

from anlle.configs.schedule import Schedule

_MINUTES, _HOURS, _DAYS, _MONTHS, _WEEKDAYS = (
    frozenset(range(*ends)) for ends in [(0, 60), (0, 24), (1, 32), (1, 13), (0, 7)]
)
_LEAP_YEAR = 2000


def timetable(schedule: Schedule) -> list[schedules.Schedule]:
    """Prefect schedules that never coincide, and together tick when `schedule` says."""
    if schedule.cron:
        return _cron_schedules(CronSim(schedule.cron, datetime.now(UTC)), schedule.zone)
    if schedule.interval:
        return [schedules.Interval(schedule.interval, timezone=schedule.zone, active=True)]
    return []


def _cron_schedules(cron: CronSim, zone: str) -> list[schedules.Schedule]:
    time = f"{_field(cron.minutes, _MINUTES)} {_field(cron.hours, _HOURS)}"
    weekdays = _field({day % 7 for day in cast(set[int], cron.weekdays)}, _WEEKDAYS)
    every_date, either_day = cron.days >= _DAYS, not cron.day_and
    if either_day and (every_date or weekdays == "*"):
        every_date, weekdays = True, "*"

    months_by_dates = defaultdict(list)
    for month in sorted(cron.months):
        months_by_dates["*" if every_date else _dates_in(month, cron.days)].append(month)
    return [
        schedules.Cron(
            f"{time} {dates or '*'} {_field(months, _MONTHS)} {weekdays}",
            timezone=zone,
            day_or=either_day,
            active=True,
        )
        for dates, months in months_by_dates.items()
        if dates or either_day
    ]


def _dates_in(month: int, days: set[int]) -> str:
    """The cron field for those of `days` that `month` has.

    If it is left to look for February 30th, Prefect skips March 1st.
    """
    _, length = calendar.monthrange(_LEAP_YEAR, month)
    dates = [str(day) for day in range(1, length) if day in days]
    if CronSim.LAST in days:
        dates.append("L")
    elif length in days:
        dates.append(str(length))
    return ",".join(dates)


def _field(values: Iterable[int], every: frozenset[int]) -> str:
    return "*" if every == set(values) else ",".join(map(str, sorted(values)))
