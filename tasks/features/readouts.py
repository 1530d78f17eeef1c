"""Where in a model the image's vector is read, judged from its files. Imports no torch."""

from enum import Enum, auto

from anlle.lle_ops.errors import InputError
from anlle.tasks.features.model_files import ModelFiles


class Readout(Enum):
    # The base model's pooled output, or its class token if the pooler has no trained weights.
    USUAL = auto()
    # What the classifier reads, where only the image half of a model like CLIP was kept.
    CLASSIFIER_INPUT = auto()
    # The projection that follows the base model.
    PROJECTION = auto()
    # A pooler that only averages and normalises, and so needs no trained weights.
    UNTRAINED_POOLER = auto()


def readout_of(files: ModelFiles) -> Readout:
    config = files.config()
    model_type = str(config.get("model_type"))
    match config.get("architectures"):
        case [str(saved_as), *_]:
            if saved_as.endswith("ForImageClassification") and "vision_config" in config:
                return Readout.CLASSIFIER_INPUT
            if saved_as.endswith("WithProjection") and model_type.endswith("_vision_model"):
                return Readout.PROJECTION
    if model_type == "hiera" and not _has_pooler_weights(files):
        return Readout.UNTRAINED_POOLER
    return Readout.USUAL


def _has_pooler_weights(files: ModelFiles) -> bool:
    from safetensors import SafetensorError, safe_open

    names: list[str] = []
    for path in files.weights():
        try:
            with safe_open(path, framework="numpy") as weights:
                names += weights.keys()
        except SafetensorError as error:
            raise InputError(
                f"features.model: {path} is damaged ({error}). Save or download the model again."
            ) from None
    return any("pooler" in name.split(".") for name in names)
