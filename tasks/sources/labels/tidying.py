"""What is done to the labels of every source, once it has been read."""

import re
import unicodedata
from dataclasses import replace

import numpy as np

from anlle.configs import schema
from anlle.lle_ops.wording import counted
from anlle.tasks.sources.base import TEXT, Scan
from anlle.tasks.sources.columns import as_label, as_text
from anlle.tasks.sources.roles import by_pattern

# How `np.savetxt` spells a number. Nobody types a label so, whereas `1.0` may be meant.
_SAVETXT = re.compile(r"-?\d\.\d{6,}e[+-]\d\d")


def with_tidy_labels(scan: Scan, source: schema.Source) -> Scan:
    """`scan` under `source.label_pattern` and `source.unlabelled`, with one spelling a label."""
    if source.label_pattern is not None:
        scan = _by_pattern(scan, source.label_pattern)
    spellings, which = np.unique(scan.labels, return_inverse=True)
    names = [_spelt_plainly(each) for each in spellings.tolist()]
    is_usual = source.unlabelled is None and _minus_one_means_none(names)
    none = {"-1"} if is_usual else {_spelt_plainly(each) for each in source.unlabelled or ()}
    none |= {each.removesuffix(".0") for each in none} | {
        f"{each}.0" for each in none if each.lstrip("-").isdigit()
    }
    labels = np.array(["" if name in none else name for name in names], TEXT)[which]

    warnings, notes = list(scan.warnings), scan.read_as.notes
    if dropped := int(((scan.labels != "") & (labels == "")).sum()):
        how = "of -1 taken as none (source.unlabelled = [] makes it a class)"
        how = how if is_usual else "taken as none (source.unlabelled)"
        notes += (f"{counted(dropped, 'label')} {how}",)
    elif source.unlabelled:
        warnings.append(f"source.unlabelled has no effect: no label is {source.unlabelled[0]!r}.")
    if source.unlabelled is None and (count := np.isin(labels, ["-1", "-1.0"]).sum()):
        warnings.append(
            f"{counted(count, 'input has', 'inputs have')} the label -1, which is taken as a "
            "class. If it means no label, set source.unlabelled = [-1]; if it is a class, "
            "source.unlabelled = []."
        )
    warnings += _if_spelt_alike(sorted(set(names) - none))
    read_as = replace(scan.read_as, notes=notes)
    return replace(scan, labels=labels, warnings=warnings, read_as=read_as)


def _minus_one_means_none(names: list[str]) -> bool:
    """Whether the other labels count from 0 up. As for the estimators, -1 and 1 are two classes."""
    others = {name.removesuffix(".0") for name in names} - {"", "-1"}
    return others != {"1"} and all(map(str.isdecimal, others))


def _if_spelt_alike(classes: list[str]) -> list[str]:
    """Return a warning if two classes differ only in case. Single letters may well do so."""
    first: dict[str, str] = {}
    for name in classes:
        other = first.setdefault(unicodedata.normalize("NFKC", name).casefold(), name)
        if other != name and len(name) > 1:
            warning = (
                f"The labels {other!r} and {name!r} are taken as two classes. If they are one, "
                "spell them alike."
            )
            return [warning]
    return []


def _spelt_plainly(label: str) -> str:
    return as_text(float(label)) if _SAVETXT.fullmatch(label) else as_label(label)


def _by_pattern(scan: Scan, pattern: str) -> Scan:
    labels = by_pattern(scan.ids, pattern, "label")
    if (missed := labels == "").any():
        scan = scan.warning(
            f"{counted(missed.sum(), 'id does', 'ids do')} not match source.label_pattern and got "
            f"no label, such as {scan.ids[missed.argmax()]}."
        )
    read_as = replace(scan.read_as, labels="the ids (source.label_pattern)")
    return replace(scan, labels=labels, read_as=read_as)
