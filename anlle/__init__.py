"""Adaptive-neighbour locally linear embedding as a resumable data pipeline."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from anlle.lle_ops.classifier import ANLLEClassifier
    from anlle.lle_ops.errors import AnlleError, InputError
    from anlle.lle_ops.estimator import ANLLE
    from anlle.lle_ops.map_estimator import ANLLEMap
    from anlle.tasks.checks.audit import audit
    from anlle.tasks.results.run import Run, open_run

__all__ = [
    "ANLLE",
    "ANLLEClassifier",
    "ANLLEMap",
    "AnlleError",
    "InputError",
    "Run",
    "audit",
    "open_run",
]

# Loaded on first use, so that commands which only read the store never import scikit-learn.
_HOMES = {
    "ANLLE": "anlle.lle_ops.estimator",
    "ANLLEClassifier": "anlle.lle_ops.classifier",
    "ANLLEMap": "anlle.lle_ops.map_estimator",
    "AnlleError": "anlle.lle_ops.errors",
    "InputError": "anlle.lle_ops.errors",
    "Run": "anlle.tasks.results.run",
    "audit": "anlle.tasks.checks.audit",
    "open_run": "anlle.tasks.results.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anlle' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
