"""The runner that stores each block."""

from types import SimpleNamespace

import numpy as np

from anlle.lle_ops.blocks.runner import Budget
from anlle.store.groups import Group
from anlle.tasks.pipeline.checkpoints import CheckpointRunner


def test_only_blocks_that_are_there_are_looked_up(tmp_path, monkeypatch):
    looked_up, damage = [], Group.damage
    monkeypatch.setattr(Group, "damage", lambda self: looked_up.append(self.path) or damage(self))
    scheduler = SimpleNamespace(budget=Budget(), run=lambda jobs, _: [job() for job in jobs])

    def run(n_jobs):
        runner = CheckpointRunner(tmp_path, None, scheduler, lambda *_: None)
        return runner.run([lambda: {"values": np.arange(3)}] * n_jobs)

    [first] = run(1)
    assert run(2)[1]["values"][:].tolist() == [0, 1, 2]
    assert looked_up == [first.path]
