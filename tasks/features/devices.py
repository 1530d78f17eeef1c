"""Where a model runs, and in which precision. Loads torch."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

import torch

from anlle.lle_ops.blocks.process_setting import ProcessSetting
from anlle.lle_ops.blocks.rows import Array, slices
from anlle.lle_ops.errors import AnlleError, InputError

_Forward = Callable[[Sequence[Array]], Array]

# On a CPU, larger batches are slower.
_CPU_BATCH, _ACCELERATOR_BATCH = 4, 32
_IS_PRESENT = {"cuda": torch.cuda.is_available, "mps": torch.backends.mps.is_available}
# Only torch's allocator for CUDA has an error class for a lack of memory. The rest say it in words.
_LACK_OF_MEMORY = re.compile(
    "out of memory"  # CUDA and Metal.
    "|_ALLOC(ATION)?_FAILED"  # cuBLAS and cuDNN, which allocate for each new thread.
    "|DefaultCPUAllocator"
)


@dataclass(frozen=True)
class Device:
    """`name` is cpu, cuda or mps, and `precision` that of the model's matrix products."""

    name: str
    precision: str

    @classmethod
    def named(cls, name: str, precision: str) -> Self:
        if name == "auto":
            name = next((each for each, is_present in _IS_PRESENT.items() if is_present()), "cpu")
        elif name != "cpu" and not _IS_PRESENT[name]():
            raise InputError(
                f"features.device is {name!r}, but torch {torch.__version__} finds no such device. "
                "Install the build of torch that is made for it, or set features.device = 'auto'."
            )
        return cls(name, precision)

    def taking(self, network: Any) -> Any:
        """`network` on this device. Sums and norms stay in float32, for their accuracy."""
        for layer in network.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.to(getattr(torch, self.precision))  # Or each batch would convert it anew.
        try:
            return network.to(self.name)
        except RuntimeError as error:
            if not _LACK_OF_MEMORY.search(str(error)):
                raise
            raise self._too_small("the model") from None

    @contextmanager
    def computing(self) -> Iterator[None]:
        """The surroundings of one pass through a network."""
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode())
            if self.precision == "bfloat16":
                stack.enter_context(torch.autocast(self.name, torch.bfloat16))
            if self.name == "cuda":
                stack.enter_context(_WITHOUT_TF32)
            yield

    def in_batches(self, forward: _Forward, images: Sequence[Array], workers: int) -> list[Array]:
        """`forward` on each batch. Side by side, one's preparation overlaps another's products."""
        size = _CPU_BATCH if self.name == "cpu" else _ACCELERATOR_BATCH
        batches = [images[part] for part in slices(len(images), size)]
        # Not every torch's Metal back end may be called from two threads.
        n_threads = 1 if self.name == "mps" else max(min(workers, len(batches)), 1)
        before, each = torch.get_num_threads(), max(workers // n_threads, 1)
        try:
            with ThreadPoolExecutor(
                n_threads, initializer=torch.set_num_threads, initargs=(each,)
            ) as pool:
                results = list(pool.map(lambda batch: _unless_full(forward, batch), batches))
        finally:
            torch.set_num_threads(before)
        # What did not fit beside the others is tried alone, and then in ever smaller pieces.
        return [
            piece
            for batch, result in zip(batches, results, strict=True)
            for piece in (self._in_pieces(forward, batch) if result is None else [result])
        ]

    def warnings(self) -> list[str]:
        """A processor without bfloat16 instructions imitates them, slowly."""
        if self.precision != "bfloat16" or self.name != "cpu":
            return []
        if (ratio := _product_seconds(torch.bfloat16) / _product_seconds(torch.float32)) <= 1:
            return []
        return [
            f"On this processor a product in bfloat16 takes {ratio:.1f} times as long as in "
            "float32. Unset features.precision, which computes all vectors anew."
        ]

    def _in_pieces(self, forward: _Forward, batch: Sequence[Array]) -> list[Array]:
        torch.cuda.empty_cache()  # cuBLAS and cuDNN cannot use the memory that torch holds ready.
        if (result := _unless_full(forward, batch)) is not None:
            return [result]
        if len(batch) == 1:
            raise self._too_small("one image")
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return [piece for half in halves for piece in self._in_pieces(forward, half)]

    def _too_small(self, what: str) -> AnlleError:
        other_way = (
            "choose a smaller model" if self.name == "cpu" else "set features.device = 'cpu'"
        )
        return AnlleError(
            f"The device {self.name} has too little free memory for {what}. Free some, or "
            f"{other_way}. The vectors that are finished are kept."
        )


def _unless_full(forward: _Forward, batch: Sequence[Array]) -> Array | None:
    try:
        return forward(batch)
    except RuntimeError as error:
        if not _LACK_OF_MEMORY.search(str(error)):
            raise
        return None


def _product_seconds(dtype: Any) -> float:
    """The least of a few tries, at the size of a small model's layer."""
    rows, weights, tries = torch.ones(512, 384, dtype=dtype), torch.ones(1024, 384, dtype=dtype), []
    for _ in range(5):
        started = time.perf_counter()
        torch.nn.functional.linear(rows, weights)
        tries.append(time.perf_counter() - started)
    return min(tries)


@contextmanager
def _exact_convolutions() -> Iterator[None]:
    """Stops cuDNN from rounding a convolution's float32 inputs to ten bits, as it does by default.

    `cudnn.flags` would do it too, but raises in a program that has set `conv.fp32_precision`.
    """
    convolutions = torch.backends.cudnn.conv
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


_WITHOUT_TF32 = ProcessSetting(_exact_convolutions)
