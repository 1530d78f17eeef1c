"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

# A step's label, the blocks that are done, and the blocks in all.
Progress = Callable[[str, int, int], None]


@contextmanager
def terminal_progress() -> Iterator[Progress]:
    """One bar on standard error for the step at work, if that is a terminal."""
    if not (console := Console(stderr=True)).is_terminal:
        yield lambda *_: None
        return
    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True) as display:

        def show(label: str, done: int, total: int) -> None:
            for task in display.tasks:
                if task.description == label:
                    # A full bar would stop the spinner, and the step goes on after its blocks.
                    display.update(task.id, completed=min(done, 0.99 * total), total=total)
                    return
                display.remove_task(task.id)
            display.add_task(label, completed=done, total=total)

        yield show
