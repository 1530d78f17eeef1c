"""What a collection should be, and which alerts it deserves, worked out without anlle."""

from collections import Counter
from dataclasses import dataclass, field

# An image's number, by its id. A number stands for one content, whatever its file is called.
Files = dict[str, int]


@dataclass(frozen=True)
class Shortage:
    """How the files of a later day fall short of the inputs of an earlier one."""

    before: Files
    lost: list[str]
    n_added: int
    has_lost_a_folder: bool

    @property
    def is_sudden(self) -> bool:
        return self._is_much(len(self.lost)) or self.has_lost_a_folder

    @property
    def net(self) -> int:
        return len(self.lost) - self.n_added

    @property
    def has_added_up(self) -> bool:
        return self._is_much(self.net)

    def _is_much(self, count: int) -> bool:
        return count >= 10 and 5 * count >= len(self.before)


@dataclass
class Model:
    """`files` is what the folder holds, and `labels` and `excluded` what the user has decided."""

    files: Files = field(default_factory=dict)
    labels: dict[int, str] = field(default_factory=dict)
    excluded: set[int] = field(default_factory=set)
    _last: Files = field(default_factory=dict)
    _last_labels: set[str] = field(default_factory=set)
    _ever_seen: set[int] = field(default_factory=set)
    _was_loss_told: bool = False
    # Inputs whose loss was too small for an alert are not remembered for certain. So their label
    # may be news when they return, which the last `night` notes here.
    may_be_new_class: bool = False
    _last_day: int = 0
    _baseline: Files | None = None
    _quiet_days: int = 0

    @property
    def inputs(self) -> Files:
        return {id_: image for id_, image in self.files.items() if image not in self.excluded}

    @property
    def labelled(self) -> dict[str, str]:
        return {id_: self.labels.get(image, folder_of(id_)) for id_, image in self.inputs.items()}

    def shortage(self, before: Files) -> Shortage:
        present, known, inputs = set(self.files.values()), set(before.values()), self.inputs
        lost = [id_ for id_, image in before.items() if image not in present]
        arrived = {id_ for id_, image in inputs.items() if image not in known}
        removed = Counter(folder_of(id_) for id_ in lost if id_ not in arrived)
        left = set(map(folder_of, inputs))
        is_emptied = any(n >= 10 and folder not in left for folder, n in removed.items())
        return Shortage(before, lost, len(arrived.difference(lost)), is_emptied)

    def night(self, day: int) -> Counter[str]:
        """Return how many alerts of a `loss` and of a `new_class` a run that is recorded raises."""
        due: Counter[str] = Counter()
        self.may_be_new_class = False
        if self._last:
            due["loss"] = self._is_loss_due(day)
            labelled, last = self.labelled, set(self._last.values())
            for label in set(labelled.values()) - self._last_labels:
                images = {self.files[id_] for id_, own in labelled.items() if own == label}
                due["new_class"] |= 2 * len(images - self._ever_seen) > len(images)
                has_returned = 2 * len(images - last) > len(images)
                self.may_be_new_class |= has_returned and not self._was_loss_told
            self._was_loss_told = bool(due["loss"])
        self._last, self._last_labels, self._last_day = (
            self.inputs,
            set(self.labelled.values()),
            day,
        )
        self._ever_seen |= set(self._last.values())
        return +due

    def _is_loss_due(self, day: int) -> bool:
        self._quiet_days += min(max(day - self._last_day, 0), 7)
        if self._baseline is None or self._quiet_days >= 30:
            self._baseline, self._quiet_days = self._last, 0
        tonight, so_far = self.shortage(self._last), self.shortage(self._baseline)
        if tonight.lost:
            self._quiet_days = 0
        is_due = bool(tonight.lost) and (tonight.is_sudden or so_far.has_added_up)
        if is_due or so_far.net <= 0:
            self._baseline = None
        return is_due


def folder_of(id_: str) -> str:
    return id_.partition("/")[0]
