"""A collection's year: seeded changes and mishaps, each followed by the night's run.

After every night, the store is checked against the model of `year_model.py`, and against a run from
an empty store. A failed `assert` is a violation.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial.distance import pdist

from anlle import open_run
from anlle.configs.loading import load_config
from anlle.store.records import RunRecord
from anlle.store.storage import DRAFT_PREFIX
from anlle.store.store import Store
from anlle.tasks.decisions.merging import merge_tables
from anlle.tasks.maintenance.gc import collect_garbage
from anlle.tasks.pipeline.loop import run_direct
from anlle.tasks.results.corrections import inputs_of, keeping_of
from benchmarks.clock import clock_off_by
from benchmarks.harness import Line
from benchmarks.year_model import Files, Model, folder_of

_YEARS, _STEPS, _USUAL_SIZE = 3, 365, 80
CHANGES = (
    "add",
    "remove",
    "overwrite",
    "move",
    "relabel",
    "decide",
    "unmount",
    "new_class",
    "rest",
)
MISHAPS = ("trial", "jump", "collect", "kill")
# The map is continued from night to night, and novelty is measured against the night before.
_OF_HISTORY = ["map_x", "map_y", "novelty"]
# A hold lasts 30 days, of which at most 7 pass between two runs.
_NIGHTS_HELD = 4


def year(scratch: Path) -> Iterator[Line]:
    for seed in range(_YEARS):
        lived = Year(scratch / str(seed), seed)
        for _ in range(_STEPS):
            lived.step()
        told = ", ".join(f"{name} {n}" for name, n in sorted(lived.seen.items()))
        yield Line(f"Seed {seed}: {_STEPS} steps", f"No violation, with {told}")


class Year:
    """A folder of digits in sub-folders by label, its store, and the model of both."""

    def __init__(self, folder: Path, seed: int) -> None:
        from sklearn.datasets import load_digits

        self.folder, self.photos, self.store = folder, folder / "photos", folder / "store"
        self.model, self.seen = Model(), Counter[str]()
        self._random, self._numbers, self._digits = Random(seed), count(), load_digits()
        self._day, self._fresh_of = 0, object()
        self._away: Files = {}
        self._recorded: set[str] = set()
        self._alerts: list[dict[str, str]] = []
        self._held: dict[str, int] = {}
        self._inputs_of: dict[str, Files] = {}
        self._put_new(_USUAL_SIZE)
        self._night()

    def step(self, change: str | None = None, mishap: str | None = None) -> None:
        """Live one day. What is not given is drawn."""
        draw, size = self._random, len(self.model.inputs)
        nudge = (
            "add" if size < _USUAL_SIZE * 0.7 else "remove" if size > _USUAL_SIZE * 1.5 else None
        )
        change = change or ("remount" if self._away else nudge or draw.choice(CHANGES))
        mishap = mishap or (draw.choice(MISHAPS) if draw.random() < 0.2 else None)
        self._day += 1
        for name in filter(None, (change, mishap)):
            with clock_off_by(self._day):
                getattr(self, name)()
            self.seen[name] += 1
        self._night()

    def add(self) -> None:
        self._put_new(self._random.choice((1, 3, 10, 25)))

    def new_class(self) -> None:
        self._put_new(self._random.choice((2, 12)), f"class-{self._day % 1000}")

    def remove(self) -> None:
        for id_ in self._some():
            self._take(id_)

    def overwrite(self) -> None:
        for id_ in self._some():
            self._put(id_, next(self._numbers))

    def move(self) -> None:
        """Give files one another's names, within their folder, and one of them a new name."""
        folder = folder_of(self._random.choice(sorted(self.model.files)))
        ids = [id_ for id_ in sorted(self.model.files) if folder_of(id_) == folder]
        names = [*ids[1:], f"{folder}/{next(self._numbers)}.png"]
        for name, image in zip(names, [self._take(id_) for id_ in ids], strict=True):
            self._put(name, image)

    def relabel(self) -> None:
        for id_ in self._some(most=0.05):
            self._put(f"{self._random.randrange(4)}/{next(self._numbers)}.png", self._take(id_))

    def decide(self) -> None:
        rows = []
        for id_ in self._some(most=0.1, among=self.model.inputs):
            image, label = self.model.files[id_], self._random.choice(["", "", *"0123"])
            rows.append({"id": id_, "label": label, "exclude": "" if label else "true"})
            if label:
                self.model.labels[image] = label
            else:
                self.model.excluded.add(image)
        pd.DataFrame(rows).to_csv(table := self.folder / "decided.csv", index=False)
        run = open_run(self.store)
        merge_tables(keeping_of(run), inputs_of(run), [table])

    def unmount(self) -> None:
        folder = str(self._random.randrange(4))
        self._away = {i: self._take(i) for i in sorted(self.model.files) if folder_of(i) == folder}

    def remount(self) -> None:
        while self._away:
            self._put(*self._away.popitem())

    def rest(self) -> None:
        pass

    def trial(self) -> None:
        other = self._random.choice([{}, {"features.metric": "cosine"}, {"source.size": 6}])
        settings = self._settings() | other | {"output.dir": str(self.folder / "trial")}
        run_direct(load_config(str(self.photos), settings), self.store)

    def jump(self) -> None:
        self._day += self._random.choice((-90, -3, 40, 400))

    def collect(self) -> None:
        collect_garbage(Store(self.store), 1, dry_run=False)

    def kill(self) -> None:
        task = [str(self.photos), self._settings(), str(self.store), self._day]
        command = [
            sys.executable,
            "-m",
            __spec__.name,
            json.dumps([*task, self._random.randrange(60)]),
        ]
        status = subprocess.run(command, check=False, cwd=Path(__file__).parents[1]).returncode
        assert status in (0, -signal.SIGKILL)
        self.seen["kill that hit"] += status != 0

    def _night(self) -> None:
        with clock_off_by(self._day):
            record = run_direct(load_config(str(self.photos), self._settings()), self.store)
        run = open_run(self.store, record.run)
        labelled = dict(zip(run.ids.tolist(), run.labels.tolist(), strict=True))
        assert labelled == self.model.labelled, "A decision was lost, or hit another image."
        self._require_alerts(record)
        self._require_held_runs()
        findings, embedding = self._fresh()
        pd.testing.assert_frame_equal(run.findings().drop(columns=_OF_HISTORY), findings)
        apart = pdist(embedding)
        np.testing.assert_allclose(pdist(run.embedding()), apart, atol=1e-5 * apart.mean())

    def _require_alerts(self, record: RunRecord) -> None:
        """Read them as a monitor would. A killed run may have raised them, and not this one."""
        recent = json.loads((self.folder / "out" / "status.json").read_text())["recent_alerts"]
        raised = [each for each in recent if each["run"] not in self._recorded]
        assert recent == [*raised, *self._alerts][:20], "A recent alert is gone."
        is_recorded = record.run not in self._recorded
        due = self.model.night(self._day) if is_recorded else Counter[str]()
        kinds = Counter("loss" if a["kind"].startswith("mass_") else a["kind"] for a in raised)
        left_open = {"new_findings", "unfamiliar_arrivals", "accuracy_drop"}
        if is_recorded and self.model.may_be_new_class and "new_class" not in due:
            left_open.add("new_class")
        assert {kind: n for kind, n in kinds.items() if kind not in left_open} == due, raised
        assert max(kinds.values(), default=1) == 1, raised
        self.seen.update({f"{kind} alert": n for kind, n in due.items()})
        for each in raised:
            self._held |= dict.fromkeys(re.findall(r"Run (\S+) is kept", each["message"]), 0)
        self._recorded |= {record.run, *(each["run"] for each in raised)}
        self._alerts, self._inputs_of[record.run] = recent, self.model.inputs

    def _require_held_runs(self) -> None:
        for id_, nights in list(self._held.items()):
            inputs = self._inputs_of[id_]
            if nights >= _NIGHTS_HELD or not (
                (shortage := self.model.shortage(inputs)).is_sudden or shortage.net > 0
            ):
                del self._held[id_]
                continue
            good = open_run(self.store, id_)
            assert set(good.findings().id) == inputs.keys()
            assert len(good.embedding()) == len(good.images(good.rows)) == len(inputs)
            self._held[id_] += 1
            self.seen["held run opened"] += 1

    def _fresh(self) -> tuple[pd.DataFrame, Any]:
        """The findings and the embedding of a run from an empty store, with the same decisions."""
        model = self.model
        rows = [
            (id_, model.labels.get(image, ""), "true" * (image in model.excluded))
            for id_, image in model.files.items()
            if image in model.labels or image in model.excluded
        ]
        if self._fresh_of != (state := (dict(model.files), rows)):
            table, store = self.folder / "all-decided.csv", self.folder / "fresh"
            pd.DataFrame(rows, columns=["id", "label", "exclude"]).to_csv(table, index=False)
            shutil.rmtree(store, ignore_errors=True)
            settings = {"stages.targets": ["embedding", "findings"], "compute.workers": 1}
            settings |= {"source.corrections": str(table)} if rows else {}
            run_direct(load_config(str(self.photos), settings), store)
            run = open_run(store)
            findings = run.findings().drop(columns=_OF_HISTORY, errors="ignore")
            self._fresh_of, self._fresh_results = state, (findings, run.embedding())
        return self._fresh_results

    def _settings(self) -> dict[str, Any]:
        return {"retention.keep": 1, "output.dir": str(self.folder / "out"), "compute.workers": 1}

    def _some(self, most: float = 1, among: Files | None = None) -> list[str]:
        ids = sorted(among or self.model.files)
        share = min(self._random.choice((0.01, 0.05, 0.12, 0.17, 0.3)), most)
        return self._random.sample(ids, max(round(share * len(ids)), 1))

    def _put_new(self, n: int, folder: str | None = None) -> None:
        for image in (next(self._numbers) for _ in range(n)):
            self._put(f"{folder or image % 4}/{image}.png", image)

    def _put(self, id_: str, image: int) -> None:
        """Write that image: a digit from 0 to 3, with noise that makes it one of a kind."""
        rng = np.random.default_rng(image)
        digit = rng.choice(self._digits.images[self._digits.target == image % 4])
        (file := self.photos / id_).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((12 * digit + rng.integers(0, 60, digit.shape)).astype(np.uint8)).save(file)
        self.model.files[id_] = image

    def _take(self, id_: str) -> int:
        (self.photos / id_).unlink()
        return self.model.files.pop(id_)


def _run_until_killed(source: str, settings: dict[str, Any], store: str, day: int, at: int) -> None:
    """Run, and die just before the file or folder with the number `at` is put in place."""
    changes = count()

    def watch(event: str, arguments: tuple[object, ...]) -> None:
        if (
            event == "os.rename"
            and DRAFT_PREFIX not in str(Path(str(arguments[0])).parent)
            and next(changes) == at
        ):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    with clock_off_by(day):
        run_direct(load_config(source, settings), Path(store))


if __name__ == "__main__":
    _run_until_killed(*json.loads(sys.argv[1]))
