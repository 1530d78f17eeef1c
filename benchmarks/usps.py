"""The paper's USPS experiment, and how fast the commands answer once it is stored."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import Line, anlle, isolated


def usps(scratch: Path) -> Iterator[Line]:
    anlle(scratch / "warm-up", "run", "usps", "--direct")  # Numba compiles once for each install.
    store = scratch / "store"
    ours, peer = anlle(store, "run", "usps", "--direct"), isolated(_scikit_learn)
    ratio = ours.seconds / peer.seconds
    yield Line(
        "`run usps --direct` from an empty store, against scikit-learn (k = 419, d = 60)",
        f"{ours} against {peer}: {ratio:.2f}",
        "at most 0.5",
        ratio <= 0.5,
    )
    for command in (["inspect"], ["plan", "usps"], ["run", "usps", "--direct"]):
        seconds = anlle(store, *command).seconds
        yield Line(f"`{' '.join(command)}`, all cached", f"{seconds:.2f} s", "2 s", seconds <= 2)


def _scikit_learn() -> Callable[[], None]:
    from sklearn.manifold import LocallyLinearEmbedding

    from anlle.configs.schema import Source
    from anlle.tasks.sources.datasets import named

    images = named.usps(Source(dataset="usps")).samples[:].reshape(10, 1100, 256).astype(float)
    train, test = images[:, :100].reshape(-1, 256), images[:, 100:300].reshape(-1, 256)
    model = LocallyLinearEmbedding(n_neighbors=419, n_components=60, n_jobs=-1)

    def work() -> None:
        model.fit(train).transform(test)

    return work
