"""False alerts over nights of ordinary growth, and how often a new class is noticed at once."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import pairwise_distances

from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.neighbors.convex import CANDIDATES
from anlle.lle_ops.scores.surprises import nearest_class, own_groups, unfamiliar
from anlle.lle_ops.search.candidates import Candidates
from anlle.tasks.pipeline.loop import run_direct
from benchmarks import data
from benchmarks.harness import Line

_SETS = ("digits", "USPS", "Fashion-MNIST", "flowers")
_MOST_SAMPLES, _NIGHTS, _NEW_CLASS, _BURST, _DRAWS = 3_000, 30, 20, 25, 5


def alerts(scratch: Path) -> Iterator[Line]:
    yield from _whole_runs(scratch)
    for name in _SETS:
        yield from _on_arrays(name, *data.labelled(name, scratch))


def _whole_runs(scratch: Path) -> Iterator[Line]:
    """Half of the digits have a label, so that every kind of alert has its chance."""
    samples, codes = data.labelled("digits", scratch)
    rng, source = np.random.default_rng(0), scratch / "digits.npz"
    labels = np.where(rng.random(len(codes)) < 0.5, codes.astype(str), "")
    known, nines = rng.permutation(np.flatnonzero(codes != 9)), np.flatnonzero(codes == 9)

    def kinds(rows: Array) -> list[str]:
        np.savez(source, samples=samples[rows], labels=labels[rows])
        record = run_direct(load_config(str(source)), scratch / "store")
        # That one repeats what the checks found, and so is as true as they are.
        return [alert.kind for alert in record.alerts if alert.kind != "new_findings"]

    sizes = [400 + 20 * night for night in range(_NIGHTS + 1)]
    false = sum(len(kinds(known[:size])) for size in sizes)
    work = f"digits, whole runs: {_NIGHTS} nights from {sizes[0]:,} to {sizes[-1]:,}"
    yield Line(work, f"{false} false alerts", "at most 1", false <= 1)
    labels[nines] = ""
    raised = kinds(np.concatenate([known[: sizes[-1] + 20], nines[:_NEW_CLASS]]))
    work = f"Then {_NEW_CLASS} unlabelled nines among 20 others"
    yield Line(work, ", ".join(raised) or "no alert", "new_class", "new_class" in raised)


def _on_arrays(name: str, samples: Array, codes: Array) -> Iterator[Line]:
    """Only earlier samples have labels: an arrival with a new label needs no statistics."""
    rng = np.random.default_rng(0)
    kept = rng.permutation(len(codes))[:_MOST_SAMPLES]
    distances, codes = pairwise_distances(samples[kept].astype(np.float32)), codes[kept]
    np.fill_diagonal(distances, np.inf)
    half = len(codes) // 2
    nightly = half // _NIGHTS

    def night(known: Array, arrivals: Array) -> tuple[bool, bool]:
        return _night(distances, codes, known, arrivals)

    false = 0
    for _ in range(_DRAWS):
        order, starts = rng.permutation(len(codes)), half + nightly * np.arange(_NIGHTS)
        false += sum(sum(night(order[:at], order[at : at + nightly])) for at in starts)
    work = f"{name}: {_NIGHTS * _DRAWS} even nights of {nightly} added to {half:,}"
    yield Line(work, f"{false} false alerts", "at most 1", false <= 1)

    for others in (0, nightly):
        noticed = []
        for code in np.repeat(np.unique(codes), _DRAWS):
            order = rng.permutation(len(codes))
            known, new = order[codes[order] != code], order[codes[order] == code][:_NEW_CLASS]
            arrivals = np.concatenate([new, known[half : half + others]])
            noticed.append(night(known[:half], arrivals)[0])
        work = f"{name}: {_NEW_CLASS} of a new class, " + (f"among {others}" if others else "alone")
        yield Line(work, f"`new_class` in {sum(noticed)} of {len(noticed)}", "all", all(noticed))

    false = sum(sum(night(*each)) for _ in range(_DRAWS) for each in _uneven_nights(codes, rng))
    yield Line(
        f"{name}: {_NIGHTS * _DRAWS} uneven nights",
        f"{false} false alerts",
        "at most 1",
        false <= 1,
    )

    alerted = []
    for code in np.repeat(np.unique(codes), _DRAWS):
        known, later = np.array_split(rng.permutation(len(codes)), 2)
        alerted.append(night(known, later[codes[later] == code][:_BURST])[0])
    work = f"{name}: {_BURST} of one known class"
    yield Line(work, f"`new_class` in {sum(alerted)} of {len(alerted)}", "none", not any(alerted))


def _uneven_nights(codes: Array, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """The known samples and the arrivals of nights that differ in size, and in their classes.

    A night has from a quarter to twice the usual size, and often consists mostly of one class.
    """
    known, waiting = np.array_split(rng.permutation(len(codes)), 2)
    usual = len(waiting) // _NIGHTS
    for _ in range(_NIGHTS):
        if not (size := min(round(usual * 2 ** rng.uniform(-2, 1)), len(waiting))):
            return
        odds = rng.dirichlet(np.full(codes.max() + 1, 0.3))[codes[waiting]] + 1e-9
        arrivals = rng.choice(waiting, size, replace=False, p=odds / odds.sum())
        yield known, arrivals
        known, waiting = np.append(known, arrivals), np.setdiff1d(waiting, arrivals)


def _night(distances: Array, codes: Array, known: Array, arrivals: Array) -> tuple[bool, bool]:
    """Whether the arrivals form a group, and whether any is unfamiliar."""
    m, present = len(arrivals), np.concatenate([arrivals, known])
    among = distances[np.ix_(present, present)]
    columns = np.argpartition(among, range(CANDIDATES), axis=1)[:, :CANDIDATES]
    candidates = Candidates(np.take_along_axis(among, columns, axis=1), columns)
    nearest, labelled = among[m:].min(axis=0), np.concatenate([np.full(m, -1), codes[known]])
    far = unfamiliar(nearest[:m], nearest_class(columns[:m], labelled), nearest[m:], labelled[m:])
    return bool(own_groups(candidates, np.arange(m), labelled)), bool(far.any())
