"""A folder with a store, and short ways to run the pipeline and the commands in it."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from anlle import open_run
from anlle.cli import main
from anlle.configs.loading import load_config
from anlle.tasks.pipeline.loop import run_direct

GEOMETRY = ("distances", "neighbors", "weights", "matrix", "eigen")


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def store(self):
        return self.folder / "anlle-store"

    def save(self, samples, labels=None, name="data"):
        self.folder.mkdir(exist_ok=True)
        if labels is None:
            np.save(path := self.folder / f"{name}.npy", samples)
        else:
            np.savez(path := self.folder / f"{name}.npz", samples=samples, labels=labels)
        return path

    def run(self, source, progress=lambda *_: None, **settings):
        """Run on a preset, a path or an array. `neighbors__k=5` stands for `neighbors.k`."""
        source = self.save(source) if isinstance(source, np.ndarray) else source
        overrides = {key.replace("__", "."): value for key, value in settings.items()}
        return run_direct(load_config(str(source), overrides), self.store, progress)

    def open(self, record=None, **options):
        return open_run(self.store, record and record.run, **options)

    def embed(self, source, **settings):
        return self.open(self.run(source, **settings)).embedding()

    def elsewhere(self, name="other"):
        return Workspace(self.folder / name)

    def anlle(self, *arguments):
        """The command line, in this process."""
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.folder),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            patch.object(sys, "argv", ["anlle", *map(str, arguments)]),
        ):
            try:
                main()
            except SystemExit as stop:
                return Finished(stop.code or 0, out.getvalue(), err.getvalue())
        raise AssertionError("the command did not exit")

    def snapshot(self):
        """Everything in the store, to compare before and after."""
        return {path: path.is_file() and path.read_bytes() for path in self.store.rglob("*")}


def statuses(record):
    return {stage.name: stage.status for stage in record.stages}


def cached(record):
    return {stage.name for stage in record.stages} - computed(record)


def computed(record):
    return {stage.name for stage in record.stages if stage.status != "cached"}


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
