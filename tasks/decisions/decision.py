"""What the user has decided about one input."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

# The key in `Decision.times` of the last time that everything was taken back.
WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Subject:
    """The input that a decision is about: where it was last seen, and what it holds.

    `hash` is that of its sample, which outlasts an edit of the file's tags. `file_hash` is that of
    its file, which outlasts a change in how images are read. Both are empty until it is first met.
    """

    id: str
    hash: str = ""
    file_hash: str = ""

    @property
    def contents(self) -> list[str]:
        return [each for each in (self.hash, self.file_hash) if each]


@dataclass
class Decision:
    """An empty `label` leaves the source's. `dismiss` names the kinds of finding that are fine.

    `times` has, for each thing that was said, when that was, in seconds since 1970. So two people
    who decide different things about one image do not undo each other. `notes` are the cells of
    the user's own further columns. `spares_twins` is set from an exclusion until its input is met.
    """

    subject: Subject
    label: str = ""
    exclude: bool = False
    dismiss: list[str] = field(default_factory=list)
    reason: str = ""
    notes: dict[str, str] = field(default_factory=dict)
    times: dict[str, float] = field(default_factory=dict)
    spares_twins: bool = False

    @property
    def time(self) -> float:
        return max(self.times.values(), default=0)

    @property
    def effect(self) -> tuple[str, bool, list[str]]:
        return self.label, self.exclude, sorted(self.dismiss)

    @property
    def is_empty(self) -> bool:
        return not any(self.effect)

    def say(self, about: str, value: Any, time: float) -> bool:
        """Set `label`, `exclude` or a kind to dismiss, unless a later decision says otherwise.

        Returns whether the decision now agrees.
        """
        is_kind = about not in ("label", "exclude")
        if (about in self.dismiss if is_kind else getattr(self, about)) == value:
            return True
        if time < max(self.times.get(about, 0), self.times.get(WITHDRAWN, 0)):
            return False
        if is_kind:
            self.dismiss = sorted({*self.dismiss} ^ {about})
        else:
            setattr(self, about, value)
        self.times[about] = time
        self.spares_twins = self.exclude if about == "exclude" else self.spares_twins
        return True

    def withdraw(self, time: float) -> None:
        """Take back all that was decided up to this time."""
        self.say("label", "", time)
        for about in ("exclude", *self.dismiss):
            self.say(about, False, time)
        self.reason *= not self.is_empty
        self.times[WITHDRAWN] = max(time, self.times.get(WITHDRAWN, 0))

    def absorb(self, other: "Decision") -> None:
        """Take over what was decided elsewhere on the same input, unless this is later."""
        spares_twins, before = self.spares_twins or other.spares_twins, self.time
        if WITHDRAWN in other.times:
            self.withdraw(other.times[WITHDRAWN])
        values = {"label": other.label, "exclude": other.exclude}
        for about, time in other.times.items():
            self.say(about, values.get(about, about in other.dismiss), time)
            self.times[about] = max(time, self.times.get(about, 0))
        if other.time >= before:
            self.reason, self.notes = other.reason, self.notes | other.notes
        self.spares_twins = spares_twins and self.exclude


def in_words(time: float) -> str:
    """Return a time as the report's script writes it too, such as 2026-03-01T09:30:00.000Z."""
    moment = datetime.fromtimestamp(round(time, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
