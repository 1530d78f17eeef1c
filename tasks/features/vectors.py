"""The map from samples to the vectors that are embedded: pixels or a model's, under a metric."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any

import numpy as np

from anlle.configs.schema import BUILTIN, PIXELS, Config
from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import available_cores
from anlle.lle_ops.errors import InputError
from anlle.lle_ops.registry import METRICS
from anlle.store.keys import digest
from anlle.tasks.features.builtin import encoder, weights
from anlle.tasks.features.model_files import ModelFiles
from anlle.tasks.features.readouts import Readout, readout_of
from anlle.tasks.sources.pictures import (
    as_rgb,
    compressed,
    decompressed,
    reads_files,
    require_images,
)

# Raise one of these when the same samples get other vectors from a metric, from the built-in model,
# or from a named one. `anlle embed` keeps to a stored run's version: before 3, a named model was
# given images stretched to a square, and before 2, every model was read in the usual way.
_METRICS, _BUILTIN, _NAMED = 1, 1, 3
_MODEL_KEYS = ("features.model", "revision", "preprocessing")
_LONGEST_SQUARE = 1024
# A processor scales the shorter side up, which would make a thin strip enormous.
_MOST_ELONGATED = 16
# The threads of a worker share one model.
_LOADING = Lock()


def feature_settings(
    config: Config, shape: Sequence[int], *, are_files: bool = False
) -> dict[str, Any]:
    """All that decides the vector of a sample of this shape."""
    metric, model = config.features.metric, config.model_for(shape)
    own: dict[str, Any] = (
        {} if metric == "euclidean" else {"features.metric": metric, "metric_version": _METRICS}
    )
    if model == PIXELS:
        return own
    require_images(shape)
    if model == BUILTIN:
        return dict(zip(_MODEL_KEYS, (BUILTIN, weights.REVISION, _BUILTIN), strict=True)) | own
    if config.features.precision != "float32":
        own["features.precision"] = config.features.precision
    if reads_files(config, are_files=are_files):
        own["reads_files"] = True
    return _identity(ModelFiles.find(model)) | {"preprocessing": _NAMED} | own


def features_of(samples: Array, config: Config, settings: Mapping[str, Any]) -> Array:
    """(n, n_features) for samples in their stored shape, by the map that `settings` describe."""
    if "features.model" in settings:
        samples = encoded(samples, config, settings)
    return under_metric(samples, settings)


def under_metric(vectors: Array, settings: Mapping[str, Any]) -> Array:
    compared: Array = METRICS.load(settings.get("features.metric", "euclidean"))(vectors)
    return compared


def encoded(images: Array | Sequence[Array], config: Config, settings: Mapping[str, Any]) -> Array:
    """The model's vectors of these images, before any metric."""
    if settings["features.model"] == BUILTIN:
        return of_pictures(compressed(np.asarray(images)), config)
    with _LOADING:
        files = _same_model(config, settings)

        from anlle.tasks.features.devices import Device
        from anlle.tasks.features.vision import load_encoder

        version = settings["preprocessing"]
        device = Device.named(config.features.device, settings.get("features.precision", "float32"))
        model = load_encoder(files, readout_of(files) if version > 1 else Readout.USUAL, device)
    prepared = [_prepared(as_rgb(image), as_square=version < 3) for image in images]
    return model.encode(prepared, config.compute.workers)


def of_pictures(rows: Array, config: Config) -> Array:
    """The built-in model's vectors of compressed pictures."""
    return encoder.encode(decompressed(rows), config.compute.workers or available_cores())


def device_warnings(config: Config) -> list[str]:
    """Warnings for a run that has just passed images through a named model."""
    from anlle.tasks.features.devices import Device

    return Device.named(config.features.device, config.features.precision).warnings()


def metric_family(family: str, settings: Mapping[str, Any]) -> str:
    return f"{settings['features.metric']}-v{settings['metric_version']}-{family}"


def model_family(sample_family: str, settings: Mapping[str, Any]) -> str:
    """The name of the family that holds the model's vectors of one family of samples."""
    model, revision, preprocessing = (settings[key] for key in _MODEL_KEYS)
    further = [settings[key] for key in ("features.precision", "reads_files") if key in settings]
    return f"model-{digest(model, revision, *further)}-v{preprocessing}-{sample_family}"


def _identity(files: ModelFiles) -> dict[str, Any]:
    name = "a folder" if files.is_folder else files.location
    return {"features.model": name, "revision": files.revision}


def _same_model(config: Config, settings: Mapping[str, Any]) -> ModelFiles:
    """The very model that `settings` describe. The hub keeps old revisions; a folder does not."""
    files = ModelFiles.find(config.features.model, commit=settings["revision"])
    if _identity(files).items() <= settings.items():
        return files
    raise InputError(
        f"features.model ({files.location}) no longer gives the features that this run was made "
        "with, so new vectors would not be comparable. Restore the model, or run again."
    )


def _prepared(image: Array, *, as_square: bool) -> Array:
    """The image as a named model's processor gets it."""
    from PIL import Image

    size = image.shape[1::-1]
    wanted = [min(side, _MOST_ELONGATED * min(size)) for side in size]
    if as_square:
        wanted = [min(max(size), _LONGEST_SQUARE)] * 2
    return np.asarray(
        Image.fromarray(image).resize((wanted[0], wanted[1]), Image.Resampling.BICUBIC)
    )
