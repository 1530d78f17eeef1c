"""How long a run will spend on images that the built-in model has not seen."""

import time

import numpy as np

from anlle.lle_ops.wording import counted
from anlle.tasks.features.builtin.encoder import encode
from anlle.tasks.features.builtin.weights import weights_at_hand
from anlle.tasks.sources.pictures import SHAPE

# What one core of an ordinary processor takes, for a machine that cannot try the model yet.
_USUAL_SECONDS_AN_IMAGE = 0.08
_TRIAL_IMAGES = 4


def model_duration(n_images: int, workers: int, reading_seconds: float) -> tuple[float, str]:
    """The seconds that reading the source and encoding so many images take, and that in words."""
    each, basis = (
        _USUAL_SECONDS_AN_IMAGE / workers,
        "an ordinary processor, after a download of 88 MB",
    )
    if weights_at_hand():
        trial = np.zeros((_TRIAL_IMAGES * workers, *SHAPE), np.uint8)
        encode(trial[:workers], workers)  # Loads the model.
        started = time.perf_counter()
        encode(trial, workers)
        each, basis = (time.perf_counter() - started) / len(trial), "this machine"
    seconds = reading_seconds + n_images * each
    return seconds, (
        f"{counted(n_images, 'new image')} will take about {_in_words(seconds)} to read and to "
        f"pass through the model, on {basis}."
    )


def _in_words(seconds: float) -> str:
    if seconds < 90:
        return counted(max(round(seconds), 1), "second")
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
