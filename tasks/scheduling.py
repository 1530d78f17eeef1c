"""All use of Dask: running jobs on threads, on local processes or on a cluster."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from anlle.configs.schema import Compute
from anlle.lle_ops.runner import Budget, available_cores, single_threaded_blas

Task = Callable[[], None]


@dataclass
class Scheduler:
    compute: Compute
    cleanup: ExitStack = field(default_factory=ExitStack)

    @property
    def budget(self) -> Budget:
        compute = self.compute
        return Budget(int(compute.memory), compute.workers or available_cores(), compute.block_rows)

    def run(self, tasks: Sequence[Task], done: Callable[[], None]) -> None:
        """Run the tasks, calling `done` on this thread after each."""
        from dask import threaded
        from dask.callbacks import Callback

        graph = {f"block-{number}": (task,) for number, task in enumerate(tasks)}
        watcher = Callback(posttask=lambda *_: done())
        with single_threaded_blas():
            threaded.get(
                graph, list(graph), num_workers=self.budget.workers, callbacks=[watcher._callback]
            )
