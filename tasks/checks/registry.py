"""Every check, in the order of their lists: the faults first."""

import re
from collections.abc import Mapping
from typing import Any

from anlle.lle_ops.blocks.runner import single_threaded_blas
from anlle.lle_ops.errors import InputError
from anlle.tasks.checks.check import Check
from anlle.tasks.checks.collection import Collection
from anlle.tasks.checks.duplicates import Duplicates
from anlle.tasks.checks.label_next import LabelNext
from anlle.tasks.checks.leaks import Leaks
from anlle.tasks.checks.mislabels import Mislabels
from anlle.tasks.checks.new import New
from anlle.tasks.checks.outliers import Outliers
from anlle.tasks.checks.quality import Quality

CHECKS: dict[str, Check] = {
    check.kind: check
    for check in (Mislabels(), Duplicates(), Leaks(), Outliers(), Quality(), New(), LabelNext())
}

# A stored result holds these checks at version 1 unless its settings say otherwise. Never add to
# them: results that lack the addition would be taken to have it.
_IMPLIED = ("mislabels", "duplicates", "leaks", "outliers", "new", "label-next")


def check_settings() -> dict[str, Any]:
    """The findings stage's settings, through which a new check or version gives it a new key."""
    versions = {
        kind: check.version
        for kind, check in CHECKS.items()
        if kind not in _IMPLIED or check.version != 1
    }
    return {"checks": versions} if versions else {}


def kinds_computed(settings: Mapping[str, Any]) -> set[str]:
    """The checks that a result with these settings holds."""
    return {*_IMPLIED, *settings.get("checks", {})}


def run_checks(collection: Collection) -> tuple[dict[str, Any], dict[str, str]]:
    """All that the checks compute, by name, and the reason for each kind that was not judged."""
    found, unjudged = dict[str, Any](), {}
    # The checks share out their blocks themselves. On their small matrices BLAS's own threads only
    # wait for one another, and on a busy machine they wait for seconds.
    with single_threaded_blas():
        for kind, check in CHECKS.items():
            if reason := check.why_unjudged(collection):
                unjudged[kind] = reason
            found |= check.compute(collection)
    return found, unjudged


def fault_kinds() -> list[str]:
    return [kind for kind, check in CHECKS.items() if check.is_fault]


def fault_kinds_in(text: str, what: str) -> list[str]:
    """Return the kinds of fault that a text such as `leaks,outliers` or `all` names."""
    kinds = fault_kinds()
    spellings = {word: [kind] for kind in kinds for word in (kind, kind.removesuffix("s"))}
    spellings["all"] = kinds
    words = re.findall(r"[^\s,;]+", text.casefold())
    if strange := [word for word in words if word not in spellings]:
        raise InputError(f"{what} has {strange[0]!r}. Choose among {', '.join(kinds)} and all.")
    return list(dict.fromkeys(kind for word in words for kind in spellings[word]))
