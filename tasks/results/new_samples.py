"""Placing new samples in a finished run's embedding and on its map. Nothing is stored."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from anlle.configs.addresses import bucket_address
from anlle.configs.loading import config_of
from anlle.configs.schema import Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import Budget, Runner, ThreadRunner, joined
from anlle.lle_ops.blocks.samples import content_hashes, distinct, lookup
from anlle.lle_ops.embedding.coordinates import coordinates
from anlle.lle_ops.embedding.placement import locate, place
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.neighbors.convex import convex_graph_for
from anlle.lle_ops.neighbors.convex_graph import ConvexGraph
from anlle.lle_ops.scores.classes import labels_of
from anlle.lle_ops.scores.novelty import novelty, usual_distance
from anlle.lle_ops.scores.outliers import distrusted
from anlle.lle_ops.search.candidates import Candidates
from anlle.store.locations import resolved
from anlle.store.records import Skipped
from anlle.tasks.features import originals
from anlle.tasks.features.vectors import features_of, under_metric
from anlle.tasks.results.new_findings import NewFindings
from anlle.tasks.results.predictions import voters_of
from anlle.tasks.results.stored_run import StoredRun
from anlle.tasks.sources.arrays.source import ArraySource
from anlle.tasks.sources.arrays.table import Table
from anlle.tasks.sources.base import AmbiguousError, Scan, Source
from anlle.tasks.sources.columns import are_named, matched
from anlle.tasks.sources.images.depth import Range, in_range
from anlle.tasks.sources.opening import is_tiff, open_source
from anlle.tasks.sources.pictures import are_images
from anlle.tasks.stages.align import AlignView
from anlle.tasks.stages.arrivals import ArrivalsView
from anlle.tasks.stages.catalog import CatalogView
from anlle.tasks.stages.convex import ConvexView
from anlle.tasks.stages.copies import CopiesView
from anlle.tasks.stages.eigen import EigenView
from anlle.tasks.stages.evaluate import EvaluateView
from anlle.tasks.stages.features import FeaturesView
from anlle.tasks.stages.ingest import IngestView
from anlle.tasks.stages.map import MapView
from anlle.tasks.stages.neighbors import NeighborsView
from anlle.tasks.stages.project import PLANE, ProjectView
from anlle.tasks.stages.suggest import SuggestView
from anlle.tasks.stages.weights import WeightsView

N_NEAREST = 3
_BATCH_FILES = 64
_BATCH_SAMPLES = 4096
_BATCH_BYTES = 1 << 26


@dataclass(frozen=True)
class Embedded:
    """One row for each of `ids`.

    `nearest` names the closest known samples, and `distances` says how far they are in the
    features. `novelty` is the first of those over the run's median: about 1 for more of the same.
    `suggested` and `confidence` are the neighbours' vote: empty and NaN if the run has no labels.
    `copy_of` is the id of the known sample that it is a copy of, or empty.
    What comes from a target that the run lacks is None.
    """

    ids: Array
    labels: Array
    embedding: Array | None
    predicted: Array | None
    nearest: Array
    distances: Array
    novelty: Array
    skipped: list[Skipped]
    map: Array | None
    suggested: Array | None
    confidence: Array | None
    copy_of: Array | None
    is_outlier: Array | None

    @property
    def counts(self) -> dict[str, int] | None:
        """How many are copies, how many of the rest are outliers, and how many are neither."""
        if self.copy_of is None or self.is_outlier is None:
            return None
        is_copy = self.copy_of != ""
        copies, outliers = int(is_copy.sum()), int(self.is_outlier[~is_copy].sum())
        return {"copies": copies, "outliers": outliers, "others": len(self.ids) - copies - outliers}

    @property
    def columns(self) -> dict[str, Array]:
        """The ids, the labels, and what the nearest known samples say of each."""
        columns = {"id": self.ids, "label": self.labels}
        if self.predicted is not None:
            columns["predicted"] = self.predicted
        columns["novelty"] = self.novelty
        for rank in range(self.nearest.shape[1]):
            columns[f"nearest_{rank + 1}"] = self.nearest[:, rank]
            columns[f"distance_{rank + 1}"] = self.distances[:, rank]
        if self.copy_of is not None and self.is_outlier is not None:
            columns |= {"copy_of": self.copy_of, "is_outlier": self.is_outlier}
        return columns


def embed(run: StoredRun, data: str | Path | ArrayLike, dims: int | None) -> Embedded:
    """Place `data` in all that the run has. Without `dims`, the embedding is left out."""
    config = config_of(run.record.config)
    placer = _Placer(run, dims, Budget(int(config.compute.memory)))
    scan, values = read_samples(run, data, placer, placer.findings.see if placer.findings else None)
    copy_of = values.get("copy_of")
    embedding, suggested = values.get("embedding"), values.get("suggested")
    return Embedded(
        ids=scan.ids,
        labels=scan.labels,
        embedding=embedding,
        predicted=None if embedding is None else placer.predict(embedding),
        nearest=placer.ids[values["nearest"]],
        distances=values["distances"],
        novelty=novelty(values["distances"][:, 0], placer.usual_distance),
        skipped=scan.skipped,
        map=values.get("map"),
        suggested=suggested,
        confidence=values.get("confidence"),
        copy_of=None if copy_of is None else labels_of(copy_of, placer.ids),
        is_outlier=values.get("is_outlier"),
    )


def read_samples(
    run: StoredRun,
    data: str | Path | ArrayLike,
    use: Callable[[Array, Array], dict[str, Array]],
    see: Callable[[Array, Array], None] | None = None,
) -> tuple[Scan, dict[str, Array]]:
    """Read `data` as the run's source was, and give `use` each batch of vectors and their hashes.

    The arrays that it returns, among them `hashes`, come back with a row for each input. `see` is
    shown the samples themselves and their hashes, before `use` gets their vectors.
    """
    config, shape = config_of(run.record.config), IngestView.of(run).shape
    if config.features.device != "cpu":  # The run may have been made on another machine.
        features = config.features.model_copy(update={"device": "auto"})
        config = config.model_copy(update={"features": features})
    # A run of anlle 0.1 kept an array's values as they were, even with `source.range`.
    is_scaled = are_images(shape) and IngestView.of(run).family.startswith("uint8")
    range_ = config.source.range if is_scaled else None
    sink = _PlacingSink(tuple(shape), FeaturesView.of(run), config, use, see, range_)
    # A column of vectors has one name for all its values.
    columns = CatalogView.of(run).columns
    known = tuple(columns) if [len(columns)] == list(shape) else ()
    source = _source(data, config, shape, known)
    try:
        scan = source.scan(sink)
    except AmbiguousError:  # No label of a new sample changes where it is placed.
        scan = (source := _source(data, config, shape, known, labels="none")).scan(sink)
    sink.finish(source, scan)
    if not len(scan.ids):
        reasons = "".join(f" {each.id}: {each.reason}" for each in scan.skipped[:1])
        raise InputError(f"There is no readable sample to embed.{reasons}")
    hashes = joined(sink.results, "hashes")
    order = np.argsort(hashes)
    rows = order[lookup(hashes[order], scan.hashes)]
    return scan, {name: joined(sink.results, name)[rows] for name in sink.results[0]}


def _samples(data: Any, known: tuple[str, ...]) -> Array:
    """An array as it is, and of a data frame the `known` columns, where both have names."""
    given = list(data.columns) if hasattr(data, "columns") else []
    names = list(map(str, given))
    if not (are_named(names) and are_named(known)) or tuple(names) == known:
        return np.asarray(data)
    return np.asarray(data[[given[at] for at in matched(names, known)]])


def _source(
    data: str | Path | ArrayLike,
    config: Config,
    shape: list[int],
    known: tuple[str, ...],
    labels: str | None = None,
) -> Source:
    if not isinstance(data, str | Path):
        samples = _samples(data, known)
        is_one = samples.shape in (tuple(shape), (prod(shape),))
        return ArraySource("`data`", None, lambda: Table(samples[None] if is_one else samples))
    # Images are read as the run's were, whatever most of the new ones look like.
    path = resolved(data)
    changes = {
        "path": bucket_address(path) or path,
        "dataset": None,
        "labels": labels,
        "exclude": (),
        **dict.fromkeys(["corrections", "metadata"]),
    }
    form = {"size": tuple(shape[:2]), "color": "rgb" if shape[2:] == [3] else "grey"}
    source = config.source.model_copy(update=changes | (form if len(shape) > 1 else {}))
    new = config.model_copy(update={"source": source})
    return open_source(new, pages=is_tiff(config.source.path), known=known)


class _Embedding:
    """One fold's embedding in one dimension, which can be extended to new samples."""

    def __init__(self, run: StoredRun, dims: int) -> None:
        project, align, eigen = ProjectView.of(run), AlignView.of(run), EigenView.of(run)
        self.run, self.coordinates = run, align.coordinates(dims)[:]
        # From the eigenvectors, since a kept fit may lean on samples that are gone.
        self.spectrum = eigen.spectrum(dims)
        fitted = coordinates(self.spectrum, dims, scale=project.scale, sheet=eigen.sheet)
        self.fitted = align.motion(dims)(fitted)

    def locate(self, queries: Array, known: Array, runner: Runner) -> Array:
        """`known` is each query's row in the run, or -1."""
        neighbors, new = NeighborsView.of(self.run), queries[known < 0]
        placed = place(
            new, neighbors.points, neighbors.rule(), WeightsView.of(self.run).reg, runner
        )
        return locate(self.spectrum, self.fitted, self.coordinates, known, new, placed.weights)


class _Suggester:
    """The vote of a run's labelled samples, which can be extended to new samples."""

    def __init__(self, run: StoredRun, first_inputs: Array) -> None:
        suggest, entries = SuggestView.of(run), run.entries[first_inputs]
        self.classes, self.electorate = suggest.classes[:], suggest.electorate(run.fold)
        self.suggested, self.confidence = suggest.suggested[entries], suggest.confidence[entries]

    def __call__(self, known: Array, graph: ConvexGraph) -> dict[str, Array]:
        """A known sample keeps what the run suggested: here it would vote for itself."""
        votes = self.electorate.vote_on(graph)
        codes = np.where(known < 0, votes.suggested, self.suggested[known])
        confidence = votes.confidence if len(self.classes) else np.nan
        return {
            "suggested": labels_of(codes, self.classes),
            "confidence": np.where(known < 0, confidence, self.confidence[known]),
        }


class _Placer:
    """Places batches of samples in each target that the run has. Rows are those of `run.hashes`."""

    def __init__(self, run: StoredRun, dims: int | None, budget: Budget) -> None:
        self.run, self.runner = run, ThreadRunner(budget)
        first_inputs = np.unique(run.rows, return_index=True)[1]
        self.ids, self.points = run.ids[first_inputs], FeaturesView.of(run).points_of(run.hashes)
        self.embedding = None if dims is None else _Embedding(run, dims)
        self.suggester = _Suggester(run, first_inputs) if run.has("findings") else None
        # A run of anlle 0.1 has findings, but lacks what new samples are judged by.
        is_judged = run.has("findings") and run.key(CopiesView.stage)
        self.findings = NewFindings(run) if is_judged else None
        self.map = MapView.of(run).map() if run.has("map") else None
        is_plane = run.has("map") and MapView.of(run).is_embedding
        self.plane = _Embedding(replace(run, fold=1), PLANE) if is_plane else None

    @property
    def usual_distance(self) -> float:
        """The distance to a nearest neighbour that has novelty 1."""
        if self.run.key(ArrivalsView.stage):
            return ArrivalsView.of(self.run).usual_distance
        measured = ConvexView if self.run.key(ConvexView.stage) else NeighborsView
        return usual_distance(measured.of(self.run).nearest[:])

    def __call__(self, queries: Array, hashes: Array) -> dict[str, Array]:
        known = lookup(self.run.hashes, hashes)
        graph, distances = convex_graph_for(queries, self.points, self.runner)
        placed = {
            "hashes": hashes,
            "nearest": graph.columns[:, :N_NEAREST].copy(),
            "distances": distances[:, :N_NEAREST].copy(),
        }
        nearest = Candidates(distances, graph.columns)
        graph, distances = self._among_sets(queries) or (graph, distances)
        if self.findings:
            placed |= self.findings(hashes, known, nearest, distances)
        if self.embedding:
            placed["embedding"] = self.embedding.locate(queries, known, self.runner)
        if self.plane:
            placed["map"] = self.plane.locate(queries, known, self.runner)
        elif self.map is not None:
            stored = self.map.coordinates[known]
            placed["map"] = np.where(known[:, None] < 0, self.map.place(graph), stored)
        if self.suggester:
            placed |= self.suggester(known, graph)
            if self.findings:
                n_classes = len(self.suggester.classes)
                placed["confidence"] = distrusted(
                    placed["confidence"], placed["is_outlier"], n_classes
                )
        return placed

    def _among_sets(self, queries: Array) -> tuple[ConvexGraph, Array] | None:
        """As `convex_graph_for`, with one sample for each set of copies; None if there are none."""
        if not self.run.key(CopiesView.stage):
            return None
        convex = ConvexView.of(self.run)
        if len(convex.sets.rows) == self.points.shape[0]:
            return None
        graph, distances = convex_graph_for(queries, convex.points_of_sets, self.runner)
        return replace(graph, columns=convex.sets.rows[graph.columns]), distances

    def predict(self, embedding: Array) -> Array:
        """The label of the nearest training sample in the embedding."""
        assert self.embedding
        codes = voters_of(self.run).predict_new(self.embedding.coordinates, embedding, self.runner)
        return labels_of(codes, EvaluateView.of(self.run).classes[:])


@dataclass
class _PlacingSink:
    """A `SampleSink` that places samples in batches instead of storing them."""

    shape: tuple[int, ...]
    features: FeaturesView
    config: Config
    place: Callable[[Array, Array], dict[str, Array]]
    see: Callable[[Array, Array], None] | None
    range: Range | None
    spread: None = None
    file_cache: dict[str, Array] = field(default_factory=dict)
    results: list[dict[str, Array]] = field(default_factory=list)
    _waiting: list[tuple[Array, Array]] = field(default_factory=list)
    _reads_files: bool = False

    @property
    def budget(self) -> Budget:
        return Budget(int(self.config.compute.memory))

    def begin(
        self, shape: tuple[int, ...], dtype: np.dtype[np.generic], *, are_files: bool = False
    ) -> None:
        self._reads_files = are_files and "reads_files" in self.features.settings
        flat = 1 in (len(shape), len(self.shape)) and np.prod(shape) == np.prod(self.shape)
        if shape != self.shape and not flat:
            raise InputError(
                f"The new samples are {_kind(shape)}, but the run's are {_kind(self.shape)}. "
                "Convert them, or choose another run."
            )

    def holds(self, hashes: Array) -> Array:
        return np.zeros(len(hashes), dtype=bool)

    def add(self, samples: Array, describe: Callable[[int], str]) -> Array:
        samples = in_range(samples, self.range)
        hashes = content_hashes(samples, describe)
        if self.see:
            self.see(samples.reshape(-1, *self.shape), hashes)
        if self._reads_files:
            return hashes
        self._waiting.append((samples.reshape(-1, *self.shape).copy(), hashes))
        count = sum(len(each) for each, _ in self._waiting)
        if count >= _BATCH_SAMPLES or count * samples[:1].nbytes >= _BATCH_BYTES:
            self._flush()
        return hashes

    def progress(self, done: int, total: int) -> None:
        pass

    def checkpoint(self, file_cache: Callable[[], dict[str, Array]]) -> None:
        pass

    def finish(self, source: Source, scan: Scan) -> None:
        """Place what is waiting. A model that reads files gets them now that ids are known."""
        self._flush()
        if self._reads_files:
            settings, first = self.features.settings, distinct(scan.hashes)[0]
            for batch in originals.in_batches(
                source, scan.ids[first], scan.hashes[first], _BATCH_FILES
            ):
                hashes, vectors = originals.vectors_of(batch, self.config, settings)
                self.results.append(self.place(under_metric(vectors, settings), hashes))

    def _flush(self) -> None:
        if self._waiting:
            samples, hashes = map(np.concatenate, zip(*self._waiting, strict=True))
            self._waiting.clear()
            vectors = features_of(samples, self.config, self.features.settings)
            self.results.append(self.place(vectors, hashes))


def _kind(shape: tuple[int, ...]) -> str:
    return f"rows of {shape[0]} numbers" if len(shape) == 1 else f"images, read as {shape}"
