"""A small number for each label, which it keeps from run to run, and with it its colour."""

from collections.abc import Sequence
from itertools import count

from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.stages.catalog import CatalogView


def label_slots(run: StoredRun) -> dict[str, int]:
    order = run.record.label_order or label_order(run, [])
    return {label: slot for slot, label in enumerate(order) if label}


def label_order(run: StoredRun, earlier: Sequence[str]) -> list[str]:
    """The label in each slot, or "". A slot that has just been left stays empty for one run."""
    labels = set(CatalogView.of(run).labels[:].tolist()) - {""}
    slots = {slot: label for slot, label in enumerate(earlier) if label in labels}
    free = (slot for slot in count() if slot >= len(earlier) or not earlier[slot])
    slots |= dict(zip(free, sorted(labels.difference(earlier)), strict=False))
    return [slots.get(slot, "") for slot in range(max(slots, default=-1) + 1)]
