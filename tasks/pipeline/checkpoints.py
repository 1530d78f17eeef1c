"""The pipeline's runner: each job's result is stored, so that a stage resumes from its blocks."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import partial

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Block, Budget, Checkpoints, Job
from anlle.store.files import groups_in
from anlle.store.groups import Group
from anlle.store.keys import digest
from anlle.store.locations import Location
from anlle.tasks.executors.scheduler import Scheduler


@dataclass
class CheckpointRunner(Checkpoints):
    """Jobs are known by their number, which a stage reproduces given the same budget and `basis`.

    `basis` is the key of the earlier result that the stage may build on.
    """

    folder: Location
    basis: str | None
    scheduler: Scheduler
    progress: Callable[[int, int], None]
    resumed: bool = False
    _issued: int = 0
    _expected: int = 0
    _done: int = 0

    @property
    def budget(self) -> Budget:
        return self.scheduler.budget

    def run(self, jobs: Sequence[Job]) -> list[Block]:
        attempt = self.folder / digest(astuple(self.budget), self.basis)
        paths = [attempt / f"{self._issued + number:06d}" for number in range(len(jobs))]
        self._issued += len(jobs)
        # Listed, not looked up: NFS would remember "no such block" after a worker has written it.
        attempt.mkdir(parents=True, exist_ok=True)
        stored = {path.name for path in groups_in(attempt)}
        todo = [
            partial(_run_and_store, job, path)
            for job, path in zip(jobs, paths, strict=True)
            if path.name not in stored or Group(path).damage()
        ]
        self.resumed |= len(todo) < len(jobs)
        self._advance(len(jobs) - len(todo))
        if todo:
            self.scheduler.run(todo, lambda: self._advance(1))
        return [Group(path) for path in paths]

    def expect(self, n_jobs: int) -> None:
        self._expected = self._issued + n_jobs

    def save(self, name: str, state: Array) -> None:
        _run_and_store(lambda: {"state": state}, self._state(name))

    def load(self, name: str) -> Array | None:
        if (saved := Group(self._state(name))).damage():
            return None
        self.resumed = True
        return saved["state"][:]

    def _state(self, name: str) -> Location:
        """The path of a saved state. It is hidden, so that it is not counted as a block."""
        return self.folder / f".{name}"

    def _advance(self, count: int) -> None:
        self._done += count
        self.progress(self._done, max(self._issued, self._expected))


def _run_and_store(job: Job, path: Location) -> None:
    from anlle.store.zarr_io import write_group

    variables = {
        name: (" ".join(f"{name}_{axis}" for axis in range(values.ndim)), values)
        for name, values in job().items()
    }
    # Not flushed: a block lost to a power cut fails its checksum, and is computed again.
    write_group(path, variables, {}, durable=False)
