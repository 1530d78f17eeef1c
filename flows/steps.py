"""Running one step of a flow as a Prefect task."""

from typing import Any

from prefect import State, Task, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

# The store alone knows what is finished: Prefect's cache would vouch for deleted data.
store_task = task(cache_policy=NO_CACHE, persist_result=False)


def call(step: Task[..., Any], *arguments: object, wait_for: Any = None) -> State[Any]:
    """Run the task here and now: a step uses every core, and Ctrl-C reaches only this thread."""
    try:
        state: State[Any] = step(*map(quote, arguments), wait_for=wait_for, return_state=True)
    except ValueError as error:
        # If a signal comes while Prefect sets up the task, it fails to report that, and raises.
        if error.__context__ is None or isinstance(error.__context__, Exception):
            raise
        raise error.__context__ from None
    state.result()  # Raises what the step raised.
    return state
