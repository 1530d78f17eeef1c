"""What each input is called, how it is labelled and which sample it is."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.samples import HASH, distinct, lookup
from anlle.lle_ops.scores.classes import class_codes
from anlle.lle_ops.wording import counted
from anlle.store.groups import as_hashes
from anlle.store.records import RunRecord, Skipped
from anlle.tasks.sources.base import TEXT, Correction
from anlle.tasks.stages.context import Context, Result
from anlle.tasks.stages.fields import (
    Attribute,
    Hashes,
    Maybe,
    Values,
)
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.measures import EXAMPLES, LISTED, NAMED_CLASSES, largest, quantiles
from anlle.tasks.stages.recipe import MATCHED_BY
from anlle.tasks.stages.stage import Stage
from anlle.tasks.stages.view import HasStages, Inspected, Statistics, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MENTION = re.compile(r"<sample ([0-9a-f]{32})>")


class CatalogView(View):
    """A row for each input, in source order. `sample` is its row in `ingest`.

    If the inputs are image files, `sizes` has each one's height and width, and `file_hashes` the
    hash of its bytes. `other_parts` names, by id, the further parts that list an input.
    """

    ids = Values("entry")
    labels = Values("entry")
    parts = Maybe(Values("entry"))
    groups = Maybe(Values("entry"))
    sizes = Maybe(Values("entry side"))
    sample = Values("entry")
    hashes = Hashes("entry")
    file_hashes = Maybe(Hashes("entry"))
    skipped_ids = Values("skipped")
    skipped_reasons = Values("skipped")
    columns = Attribute[list[str]]()
    corrections = Maybe(Attribute[list[Correction]]())
    other_parts = Maybe(Attribute[dict[str, str]]())

    @property
    def excluded(self) -> set[str]:
        """The ids that the user's corrections leave out."""
        return {each["id"] for each in self.corrections or () if each["exclude"]}

    @property
    def is_confirmed(self) -> Array:
        """For each input, whether its label is from the user's corrections."""
        confirmed = {each["id"] for each in self.corrections or () if each["label"]}
        return np.array([id_ in confirmed for id_ in self.ids[:].tolist()])

    @property
    def dismissed(self) -> dict[str, Array]:
        """For each kind of finding that the user has dismissed anywhere, on which inputs."""
        ids = defaultdict(set)
        for each in self.corrections or ():
            for kind in each.get("dismiss", ()):
                ids[kind].add(each["id"])
        return {k: np.array([id_ in own for id_ in self.ids[:].tolist()]) for k, own in ids.items()}

    def with_ids(self, notes: list[str], told: Sequence[str] = ()) -> list[str]:
        """The `notes`, with an id for each `mention`. `told` may have them in that form already."""
        notes = [_as_told(note, told) for note in notes]
        if not any("<sample " in note for note in notes):
            return notes
        ids = self.ids[:]

        def first_id(match: re.Match[str]) -> str:
            inputs = np.flatnonzero(self.hashes == np.frombuffer(bytes.fromhex(match[1]), HASH))
            return str(ids[inputs[0]]) if len(inputs) else "a removed sample"

        return [_MENTION.sub(first_id, note) for note in notes]

    @property
    def excluded_hashes(self) -> dict[str, bytes]:
        """The sample of each excluded input that has one."""
        known = (each for each in self.corrections or () if each["exclude"] and each.get("hash"))
        return {each["id"]: bytes.fromhex(each["hash"]) for each in known}

    def vectors_in_use(self, record: RunRecord) -> dict[str, Array]:
        """Excluded samples stay, for the report to show and so that no scan decodes them again."""
        if not (hashes := list(self.excluded_hashes.values())):
            return {}
        return dict.fromkeys(IngestView.behind(self).vectors_in_use(record), np.array(hashes, HASH))

    def tell(self, run: HasStages) -> None:
        skipped = zip(self.skipped_ids[:], self.skipped_reasons[:], strict=True)
        run.record.skipped = [Skipped(id=id_, reason=reason) for id_, reason in skipped]

    def statistics(self, run: Inspected) -> Statistics:
        classes, codes = class_codes(self.labels[:])
        sizes, copies = np.bincount(codes[codes >= 0]), np.bincount(self.sample[:])
        hashes, repeated = IngestView.of(run).hashes, largest(copies, EXAMPLES)
        repeated = repeated[copies[repeated] > 1]
        skipped = zip(self.skipped_ids[:LISTED], self.skipped_reasons[:LISTED], strict=True)
        return {
            "inputs": len(codes),
            "exact_copies": len(codes) - len(copies),
            "unlabelled": int((codes < 0).sum()),
            "classes": len(classes),
            "class_size": quantiles(sizes),
            "skipped": len(self.skipped_ids),
            "most_copied": run.named(hashes[repeated], inputs=copies[repeated]),
            "first_skipped": [{"id": id_, "reason": reason} for id_, reason in skipped],
        }

    def plot(self, figure: "Figure", run: Inspected) -> None:
        from anlle.tasks.display.figures import caption

        classes, codes = class_codes(self.labels[:])
        sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
        shown = np.sort(largest(sizes, NAMED_CLASSES))
        names = [*map(caption, classes[shown].tolist()), "(no label)", "(skipped)"]
        axes = figure.subplots()
        axes.bar(range(len(names)), [*sizes[shown], (codes < 0).sum(), len(self.skipped_ids)])
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", parse_math=False)
        axes.set(ylabel="inputs", title=f"The {len(shown)} largest of {len(classes):,} classes")


def _as_told(note: str, told: Sequence[str]) -> str:
    pattern = ".+".join(map(re.escape, _MENTION.split(note)[::2]))
    alike = [each for each in told if re.fullmatch(pattern, each, re.DOTALL)]
    return alike[0] if len(alike) == 1 else note


def mention(content_hash: bytes) -> str:
    """How a stage names a sample in a warning, without depending on what its files are called."""
    return f"<sample {content_hash.hex():0<32}>"


def rows_before(context: Context, earlier: Array, hashes: Array) -> Array:
    """The row of each of `hashes` among the `earlier` ones of the continued result, or -1.

    A file that is read at another size or colour is another sample, so only its id can tell.
    """
    if (catalogs := context.settings.get(MATCHED_BY)) is None:
        return lookup(earlier, hashes)
    then, now = (CatalogView.at(context.store, key) for key in catalogs)
    row_of = dict(zip(then.ids[:].tolist(), lookup(earlier, then.hashes).tolist(), strict=True))
    first, _ = distinct(now.hashes)
    rows = np.array([row_of.get(id_, -1) for id_ in now.ids[first].tolist()])
    return np.asarray(rows[lookup(now.hashes[first], hashes)])


def compute(context: Context) -> Result:
    scan = context.scan
    assert scan is not None
    ids, labels, skipped = scan["ids"][:], scan["labels"][:], scan.attrs["skipped"]
    sample = lookup(context.input(IngestView).hashes, hashes := scan.hashes)
    warnings = [*scan.attrs["warnings"], *_conflicts(ids, labels, sample)]
    if skipped:
        first = skipped[0]
        warnings.append(
            f"{counted(len(skipped), 'input was', 'inputs were')} skipped, "
            f"such as {first['id']}: {first['reason']}"
        )
    return Result(
        {
            CatalogView.ids: ids,
            CatalogView.labels: labels,
            CatalogView.parts: scan["parts"][:] if "parts" in scan else None,
            CatalogView.groups: scan["groups"][:] if "groups" in scan else None,
            CatalogView.sizes: scan["sizes"][:] if "sizes" in scan else None,
            CatalogView.sample: sample,
            CatalogView.hashes: hashes,
            CatalogView.file_hashes: as_hashes(scan["file_hashes"][:])
            if "file_hashes" in scan
            else None,
            CatalogView.skipped_ids: np.array([each["id"] for each in skipped], TEXT),
            CatalogView.skipped_reasons: np.array([each["reason"] for each in skipped], TEXT),
            CatalogView.columns: scan.attrs["columns"],
            CatalogView.corrections: scan.attrs.get("corrections") or None,
            CatalogView.other_parts: scan.attrs.get("other_parts") or None,
        },
        warnings,
    )


def _conflicts(ids: Array, labels: Array, sample: Array) -> list[str]:
    labelled = np.flatnonzero(labels != "")
    _, first, inverse = np.unique(sample[labelled], return_index=True, return_inverse=True)
    twin = labelled[first][inverse]
    differing = np.flatnonzero(labels[labelled] != labels[twin])
    if not len(differing):
        return []
    one, other = twin[differing[0]], labelled[differing[0]]
    n_samples = len(np.unique(twin[differing]))
    return [
        f"{counted(n_samples, 'identical sample appears', 'identical samples appear')} "
        "under different labels, "
        f"such as {ids[one]} ({labels[one]}) and {ids[other]} ({labels[other]})."
    ]


STAGE = Stage(
    CatalogView, compute, 1, [IngestView], lambda facts: {"content": facts.content["catalog"]}
)
