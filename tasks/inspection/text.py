"""The documents of `inspect`, `explain` and `diff`, for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from anlle.store.records import Underway
from anlle.tasks.checks.registry import CHECKS
from anlle.tasks.display.text import one_line, text_table
from anlle.tasks.inspection.unfinished import how_far
from anlle.tasks.stages.recipe import Step

Document = Mapping[str, Any]

_EXAMPLES = 5
_ROWS = 20
# Fields that were named when the 2-D embedding was the map.
_WORDS = {"on_the_map": "at d = 2", "shared_with_earlier_map": "shared with earlier embedding"}


def stage_text(stage: Document) -> str:
    label = Step(stage["name"], stage.get("fold")).label
    title = f"Stage {label} of run {stage['run']}: {stage['status']}"
    if stage["status"] == "not started":
        return title
    if "arrays" not in stage:
        facts = {key: stage[key] for key in ("error", "key", "settings")}
        title += f", {how_far(Underway.model_validate(stage))}"
        return _paragraphs(title, _facts(facts | {"inputs": _inputs(stage)}))
    facts = {key: stage[key] for key in ("key", "path", "version", "settings")} | {
        "inputs": _inputs(stage),
        "size": f"{stage['bytes'] / 1e6:,.2f} MB",
        "computed in": f"{stage['seconds']:.2f} s",
    }
    arrays = [
        {
            "array": name,
            "dtype": layout["dtype"],
            "shape": _inline(dict(zip(layout["dims"], layout["shape"], strict=True))),
        }
        for name, layout in stage["arrays"].items()
    ]
    return _paragraphs(
        title,
        _facts(facts),
        text_table(arrays),
        *_statistics(stage["statistics"]),
        "\n".join(f"Warning: {warning}" for warning in stage["warnings"]),
    )


def _rated(reliability: float) -> str:
    return f"{reliability:.2f} (about 1 is usual, and it takes 0.5 to be fitted)"


def sample_text(sample: Document) -> str:
    if "label" not in sample:
        return f"{sample['id']} is {sample['role']} in run {sample['run']}: {sample['reason']}"
    fold = f", fold {sample['fold']}" if sample["fold"] else ""
    is_embedded = "coordinates" in sample
    facts = {
        "label": sample["label"] or "none",
        "part": sample["part"],
        "group": sample["group"],
        "suggested": _suggested(sample),
        "map position": sample["map"],
        "first seen in": sample["arrival"],
    }
    return _paragraphs(
        f"{sample['id']} in run {sample['run']}{fold}",
        _facts({**facts, **(_embedding_facts(sample) if is_embedded else {})}),
        _table(
            "Your columns", [{"column": n, "value": str(v)} for n, v in sample["columns"].items()]
        ),
        *map(_finding, sample["findings"] or []),
        _table("Identical inputs", sample["copies"]),
        *_vote(sample["suggestion"]),
        _table(
            f"{len(sample['neighbors']):,} neighbours "
            + ("in the embedding's graph" if is_embedded else "with a convex weight"),
            sample["neighbors"],
        ),
        _table("Nearest of those passed over", sample["passed_over"]),
        _table("Neighbours by label", sample["neighbor_labels"]),
        _predictions(sample["predictions"]) if is_embedded else "",
    )


def _embedding_facts(sample: Document) -> Document:
    return {
        "role": f"{sample['role']}. {sample['reason']}",
        **({} if (rated := sample["reliability"]) is None else {"reliability": _rated(rated)}),
        "nearest": f"{sample['neighbors'][0]['distance']:.4g} "
        f"(the median is {sample['median_nearest']:.4g})",
        "threshold": f"{sample['threshold']:.4g}, by the {sample['rule']} rule"
        + (", which drops those hidden behind a nearer one" if sample["rule"] == "nle" else "")
        + (", with other labels counted as farther" if sample["supervision"] else ""),
        "error": f"{sample['error']:.4g} (the median is {sample['median_error']:.4g}; "
        f"rank {sample['error_rank']:,} from the worst)",
        **{f"embedding, d = {d}": _some(values, 6) for d, values in sample["coordinates"].items()},
    }


def _predictions(rows: Sequence[Document]) -> str:
    return (
        _table("Predictions by 1-NN in the embedding", rows)
        or "No 1-NN prediction: it is a training sample, or too few samples are labelled."
    )


def difference_text(found: Document) -> str:
    parts = [
        f"From run {found['a']} (a) to run {found['b']} (b)",
        _table("Settings", _unset_spelt_out(found["settings"]), 100) or "Settings: the same",
        _table("Library versions", found["versions"]),
    ]
    if (samples := found["samples"]) is not None:
        renamed = [f"{old} → {new}" for new, old in samples["renamed"].items()]
        kinds = (samples | {"renamed": renamed}).items()
        lines = [f"{len(ids):,} {kind}: {_some(ids, _EXAMPLES)}" for kind, ids in kinds if ids]
        parts.append("\n".join(lines) or "Samples: the same")
    same = [stage["name"] for stage in found["stages"] if stage["a"] and stage["a"] == stage["b"]]
    parts.append(
        f"First stage that differs: {found['first_difference'] or 'none'}\n"
        f"Stages in common: {', '.join(same) or 'none'}"
    )
    if skipped := found["not_compared"]:
        parts.append(f"Not compared, since a run did not store them: {', '.join(skipped)}")
    if map_ := found["map"]:
        moved = {name: f"{share:.3f}" for name, share in map_["movement"].items()}
        parts += [
            f"Movement on the map, as a share of its radius: {_inline(moved)}",
            _table("Moved most on the map", map_["moved_most"], floats=".3f"),
        ]
    if (suggestions := found["suggestions"]) and suggestions["compared"]:
        parts.append(_flips("suggestions changed", suggestions))
    if found["shared"] is None:
        parts.append(
            "The embeddings cannot be compared: a run has none, or they share too few samples."
        )
    else:
        neighbors, movement = found["neighbors"], found["movement"]
        parts += [
            f"Neighbour overlap: {neighbors['mean_overlap']:.1%} on average; "
            f"{neighbors['unchanged']:,} of {found['shared']:,} shared samples kept theirs",
            _table("Most changed neighbours", neighbors["most_changed"]),
            _table(
                "Movement in the embedding, as a share of its radius",
                movement["by_dimension"],
                floats=".3f",
            ),
            _table("Moved most in the embedding", movement["moved_most"], floats=".3f"),
        ]
    parts.append(_table("Accuracy in the embedding", found["accuracy"], floats=".2%"))
    if (predictions := found["predictions"]) and predictions["compared"]:
        dims = " and ".join(map(str, dict.fromkeys(predictions["dimensions"].values())))
        parts.append(_flips(f"predictions flipped at d = {dims}", predictions))
    return _paragraphs(*parts)


def _statistics(statistics: Document) -> list[str]:
    tables = {key: rows for key, rows in statistics.items() if _is_table(rows)}
    return [
        _facts({key: each for key, each in statistics.items() if key not in tables}),
        *(_table(_words(key).capitalize(), rows, len(rows)) for key, rows in tables.items()),
    ]


def _finding(finding: Document) -> str:
    title = f"{CHECKS[finding['kind']].title}: {one_line(finding['reason'])}"
    return _table(title, finding["inputs"]) or title


def _suggested(sample: Document) -> str | None:
    if (suggestion := sample["suggestion"]) is None:
        return None
    if not suggestion["label"]:
        return "none: no other sample's label reaches it"
    text = f"{suggestion['label']}, with confidence {suggestion['confidence']:.2f}"
    if any(finding["kind"] in ("outliers", "quality") for finding in sample["findings"] or []):
        text += " (no more than a guess, since its neighbours are not like it)"
    return text


def _vote(suggestion: Document | None) -> list[str]:
    if suggestion is None:
        return []
    voters = [each | {"label": each["label"] or "(propagated)"} for each in suggestion["voters"]]
    table = _table("The vote behind the suggestion", voters)
    if not all(each["label"] for each in suggestion["voters"]):
        table += "\nA held-out or unlabelled neighbour passes on the labels propagated to it."
    if suggestion["has_sets"]:
        table += "\nA neighbour that has copies votes once, for the label that most of them have."
    return [table, _table("Left out of the vote as copies", suggestion["left_out"])]


def _flips(what: str, flips: Document) -> str:
    title = (
        f"{len(flips['flipped']):,} of {flips['compared']:,} {what}: "
        f"{flips['now_right']:,} now right, {flips['now_wrong']:,} now wrong"
    )
    return _table(title, flips["flipped"]) or title


def _inputs(stage: Document) -> list[str]:
    return [
        f"{name} {keys[0] if len(keys) == 1 else f'({len(keys)} folds)'}"
        for name, keys in stage["inputs"].items()
    ]


def _unset_spelt_out(rows: Iterable[Document]) -> list[Document]:
    return [{key: "unset" if v is None else str(v) for key, v in row.items()} for row in rows]


def _is_table(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _table(title: str, rows: Sequence[Document], most: int = _ROWS, floats: str = ".4g") -> str:
    if not rows:
        return ""
    columns = [key for key in rows[0] if any(row[key] != "" for row in rows)]
    shown = [{_words(key): row[key] for key in columns} for row in rows[:most]]
    rest = f"\n... and {len(rows) - most:,} more, which --json lists" if len(rows) > most else ""
    return f"{title}\n{text_table(shown, floats=floats)}{rest}"


def _facts(facts: Document) -> str:
    shown = {_words(key): _inline(v) for key, v in facts.items() if v not in (None, {}, [])}
    width = max(map(len, shown), default=0)
    return "\n".join(f"{key:<{width}}  {value}" for key, value in shown.items())


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_inline(v)}" for key, v in value.items())
    if isinstance(value, list):
        return ", ".join(map(_inline, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _some(values: list[Any], count: int) -> str:
    return _inline(values[:count]) + (", ..." if len(values) > count else "")


def _words(key: str) -> str:
    return _WORDS.get(key, key.replace("_", " "))


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
