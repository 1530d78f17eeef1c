"""Running the built-in model. ONNX Runtime is imported only when the first picture comes."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from anlle.lle_ops.blocks.rows import Array
from anlle.tasks.features.builtin.weights import weights_file

_N_FEATURES = 384
_LOADING = threading.Lock()


def encode(pictures: Array, workers: int) -> Array:
    """The vectors, float32 (n, 384), of `pictures`, uint8 (n, 224, 224, 3).

    The model rounds its activations to 8 bits on a scale that it takes from all of a call's input.
    So each picture has a call of its own, and its vector does not depend on the other pictures.
    """
    vectors = np.empty((len(pictures), _N_FEATURES), np.float32)
    if not len(pictures):
        return vectors
    with _LOADING:
        session = _shared_session()

    def encode_one(row: int) -> None:
        vectors[row] = session.run(None, {"picture": pictures[row]})[0][0, 0]

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(encode_one, range(len(pictures))))
    return vectors


def session_of(model: bytes) -> Any:
    """An ONNX Runtime session that computes on the thread that calls it, and sends no telemetry."""
    # The variable is read when the library starts. Windows' own event tracing ignores it, and is
    # turned off by the call (see Privacy.md in the onnxruntime package).
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@cache
def _shared_session() -> Any:
    from anlle.tasks.features.builtin.graph import serialised_model

    return session_of(serialised_model(weights_file()))
