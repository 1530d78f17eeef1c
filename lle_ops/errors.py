"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class AnlleError(Exception):
    """A failure whose message says all there is to say: shown without a traceback."""


class InputError(AnlleError, ValueError):
    """Wrong data or settings."""


class ConvergenceError(AnlleError, RuntimeError):
    """No eigensolver reached the required residuals."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest ones that do."""
    names = list(known)
    folded = {each.casefold(): each for each in names}
    if close := [folded[each] for each in get_close_matches(name.casefold(), folded, n=3)]:
        return InputError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(map(repr, close))}?")
    examples = ", ".join(map(repr, names[:12])) + (" and more" if names[12:] else "")
    return InputError(f"Unknown {kind} {name!r}. Known: {examples or 'none'}.")
