"""The map beside UMAP and openTSNE, and how still it holds. Needs the `benchmarks` extra."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from anlle import open_run
from anlle.configs.loading import load_config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.embedding.alignment import movement
from anlle.lle_ops.scores.quality import NEIGHBORS, kept_share
from anlle.tasks.pipeline.loop import run_direct
from benchmarks import data
from benchmarks.harness import Line, isolated


def maps(scratch: Path) -> Iterator[Line]:
    for name in data.LABELLED:
        yield _beside_peers(name, scratch)


def large_map(scratch: Path) -> Iterator[Line]:
    yield _beside_peers(data.ALL_FASHION, scratch)


def optimiser(scratch: Path) -> Iterator[Line]:
    """Our descent against openTSNE's, on the same affinities, start and schedule."""
    for name in ("digits", "Fashion-MNIST, 8,000", data.ALL_FASHION):
        points, labels = data.labelled(name, scratch)
        problem, nearest = _problem(points)
        ours, theirs = (isolated(_descent, *problem, tool) for tool in ("anlle", "openTSNE"))
        told = (
            f"{_told(_scores(each.result, labels, nearest))} in {each.seconds:.1f} s"
            for each in (ours, theirs)
        )
        ratio = theirs.seconds / ours.seconds
        measured = f"{' against '.join(told)}: {ratio:.1f} times as fast"
        yield Line(f"The descent alone, against openTSNE's: {name}", measured, "twice", ratio >= 2)


def still(scratch: Path) -> Iterator[Line]:
    for name in ("digits", "USPS", "flowers"):
        points, labels = data.labelled(name, scratch)
        order = np.random.default_rng(0).permutation(len(points))[:4_000]
        points, labels, n = points[order], labels[order], len(order)

        def grown(
            store: str, sizes: Array, points: Array = points, name: str = name
        ) -> list[Array]:
            return [_run_on(points[:size], scratch / name / store) for size in sizes.astype(int)]

        before, after = grown("night", np.array([n / 1.01, n]))
        moved = np.median(movement(before, after[: len(before)]))
        doubled = grown("steps", np.geomspace(n // 2, n, 11).round())[-1]
        ours, fresh = (
            _accuracy(each, labels) for each in (doubled, *grown("fresh", np.array([n])))
        )
        yield Line(
            f"Holding still: {name}, {n:,}",
            f"1% more moves the median sample {moved:.1%}; doubled in ten steps, 1-NN "
            f"{100 * ours:.1f} against {100 * fresh:.1f} afresh",
            "under 2%; within 1.5 points",
            bool(moved < 0.02 and ours > fresh - 0.015),
        )


def _beside_peers(name: str, scratch: Path) -> Line:
    points, labels = data.labelled(name, scratch)
    runs = {tool: isolated(_mapper, tool, points) for tool in ("anlle", "UMAP", "openTSNE")}
    nearest = _nearest(points.astype(np.float32))
    scores = {tool: _scores(run.result, labels, nearest) for tool, run in runs.items()}
    ours, umap, tsne = scores.values()
    met = (ours >= umap - 0.5).all() and (ours >= tsne - [1, 3]).all()
    if name == data.ALL_FASHION:
        met &= (ours >= [84.5, 31.3]).all() and runs["anlle"].seconds <= runs[
            "openTSNE"
        ].seconds / 4
        met &= runs["anlle"].seconds <= 0.42 * runs["UMAP"].seconds
    return Line(
        f"The map: {name}",
        "; ".join(f"{tool} {_told(scores[tool])} in {runs[tool].seconds:.1f} s" for tool in runs),
        "at least UMAP, within 1 and 3 points of openTSNE; at 60,000 a quarter of its time "
        "and 0.42 of UMAP's",
        bool(met),
    )


def _mapper(tool: str, points: Array) -> Callable[[], Array]:
    """Each at its defaults, on all cores, with its kernels compiled on a first small fit."""
    warnings.simplefilter("ignore")
    points = points.astype(np.float32)
    make: Callable[[Array], Any]
    if tool == "anlle":
        from anlle import ANLLEMap

        make = ANLLEMap().fit_transform
    elif tool == "UMAP":
        from umap import UMAP

        make = UMAP().fit_transform
    else:
        from openTSNE import TSNE

        make = TSNE(n_jobs=-1).fit
    # UMAP takes another route from 4,096 samples on.
    make(points[: 4_200 if tool == "UMAP" else 300])
    return lambda: np.array(make(points))


def _problem(points: Array) -> tuple[tuple[Any, Array], Array]:
    from anlle.lle_ops.blocks.runner import ThreadRunner
    from anlle.lle_ops.map.layout import affinities, principal_start
    from anlle.lle_ops.neighbors.convex import CANDIDATES, convex_graph
    from anlle.lle_ops.search.candidates import find

    graph = convex_graph(points, find(points, CANDIDATES, ThreadRunner()), ThreadRunner())
    return (affinities(graph), principal_start(points)), graph.columns[:, :NEIGHBORS]


def _descent(affinities: Any, start: Array, tool: str) -> Callable[[], Array]:
    from openTSNE import TSNEEmbedding
    from openTSNE.affinity import PrecomputedAffinities
    from scipy.sparse import csr_matrix

    from anlle.lle_ops.blocks.runner import available_cores
    from anlle.lle_ops.map.descent import Descent, Phase
    from anlle.lle_ops.map.layout import FRESH

    def theirs() -> Array:
        p = csr_matrix((affinities.data, affinities.indices, affinities.indptr), dtype=float)
        embedding = TSNEEmbedding(start, PrecomputedAffinities(p, normalize=False), n_jobs=-1)
        for phase in FRESH:
            embedding = embedding.optimize(phase.steps, exaggeration=phase.exaggeration)
        return np.array(embedding)

    def ours(phases: tuple[Phase, ...] = FRESH) -> Array:
        return Descent(available_cores())(affinities, start, phases)

    ours((Phase(1),))  # Loads the compiled kernels.
    return ours if tool == "anlle" else theirs


def _run_on(points: Array, folder: Path) -> Array:
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "points.npy", points)
    run_direct(load_config(str(folder / "points.npy"), {"embedding.dims": 2}), folder / "store")
    return open_run(folder / "store").map()


def _nearest(points: Array) -> Array:
    return NearestNeighbors(n_neighbors=NEIGHBORS).fit(points).kneighbors(return_distance=False)


def _accuracy(coordinates: Array, labels: Array) -> float:
    return float((labels[_nearest(coordinates)[:, 0]] == labels).mean())


def _scores(coordinates: Array, labels: Array, nearest: Array) -> Array:
    """1-NN accuracy and the share of neighbours kept, in percent."""
    return 100 * np.array(
        [_accuracy(coordinates, labels), kept_share(nearest, _nearest(coordinates))]
    )


def _told(scores: Array) -> str:
    return f"{scores[0]:.1f} / {scores[1]:.1f}"
