"""Images through a pretrained vision model. Loads torch, so it is imported only when needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from transformers.utils import logging as library_logging

from anlle.lle_ops.blocks.rows import Array
from anlle.lle_ops.blocks.runner import available_cores
from anlle.lle_ops.errors import AnlleError, InputError
from anlle.tasks.features.devices import Device
from anlle.tasks.features.model_files import ModelFiles
from anlle.tasks.features.processors import load_processor
from anlle.tasks.features.readouts import Readout

_LOCAL_DATA_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}


@dataclass(frozen=True)
class Encoder:
    """A loaded vision model with its image processor.

    `pooler_is_trained` is false where transformers filled that layer with random numbers.
    """

    processor: Any
    network: Any
    readout: Readout
    pooler_is_trained: bool
    device: Device

    @cached_property
    def n_features(self) -> int:
        (vectors,) = self.device.in_batches(self._forward, [np.zeros((224, 224, 3), np.uint8)], 1)
        return int(vectors.shape[1])

    def encode(self, images: Sequence[Array], threads: int | None = None) -> Array:
        """(n, n_features) float32, for n RGB images of 8 bits, each of any size."""
        batches = self.device.in_batches(self._forward, images, threads or available_cores())
        vectors = np.vstack([np.empty((0, self.n_features), np.float32), *batches])
        if not np.isfinite(vectors).all():
            raise InputError("features.model gives NaN or infinity. Choose another model.")
        return vectors

    def _forward(self, images: Sequence[Array]) -> Array:
        inputs = self.processor(images=list(map(Image.fromarray, images)), return_tensors="pt")
        # A model of both images and text, such as CLIP, has a method for its image half.
        network = getattr(self.network, "get_image_features", self.network)
        with self.device.computing():
            vectors: Array = (
                self._pool(network(**inputs.to(self.device.name))).float().cpu().numpy()
            )
        return vectors

    def _pool(self, output: Any) -> torch.Tensor:
        vectors: torch.Tensor
        if self.readout is Readout.PROJECTION:
            vectors = output.image_embeds
        elif self.readout is Readout.CLASSIFIER_INPUT:
            vectors = output.logits  # Of a classifier that passes its input on.
        elif self.readout is Readout.USUAL and not self.pooler_is_trained:
            vectors = output.last_hidden_state[:, 0]  # The class token, which a pooler would read.
        elif output.get("pooler_output") is not None:
            vectors = output.pooler_output.flatten(1)
        elif output.last_hidden_state.ndim == 4:
            vectors = output.last_hidden_state.mean(dim=(2, 3))
        else:
            vectors = output.last_hidden_state.mean(dim=1)
        return vectors


@lru_cache(maxsize=1)
def load_encoder(files: ModelFiles, readout: Readout, device: Device) -> Encoder:
    with _loading(files):
        config, processor = _describe(files)
        saved_as = (config.architectures or ["AutoModel"])[0]
        needs_head = readout in (Readout.PROJECTION, Readout.CLASSIFIER_INPUT)
        loader = getattr(transformers, saved_as) if needs_head else transformers.AutoModel
        network, report = loader.from_pretrained(
            files.weights()[0].parent,
            config=config,
            dtype=torch.float32,
            use_safetensors=True,
            # A config may name an implementation on the hub, which is remote code too.
            attn_implementation=None,
            output_loading_info=True,
            **_LOCAL_DATA_ONLY,
        )
        missing = sorted(report["missing_keys"])
        if untrained := [key for key in missing if not key.startswith("pooler.")]:
            base = type(network).__name__
            raise InputError(
                f"features.model: the weights of {files.location} lack {untrained[0]}, "
                + (
                    "so they do not match its config.json. Save or download the model again."
                    if saved_as in (base, "AutoModel")
                    else f"which a {base} needs. They were saved from a {saved_as}, which may "
                    "keep only a part of it. Give the model that it was made from."
                )
            )
        if readout is Readout.CLASSIFIER_INPUT:
            network.classifier = torch.nn.Identity()
        encoder = Encoder(processor, device.taking(network.eval()), readout, not missing, device)
        encoder.n_features  # noqa: B018 - a model that cannot take a lone image fails here
    return encoder


def _describe(files: ModelFiles) -> tuple[Any, Any]:
    """The model's config and image processor, which tell a wrong model before the big download."""
    folder = files.description()
    # timm describes the preparation of an image there, and has no file for it.
    if is_timm := "pretrained_cfg" in files.config():
        _require_timm(files)
    config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL_DATA_ONLY)
    if type(config) not in transformers.IMAGE_PROCESSOR_MAPPING and not hasattr(
        config, "num_channels"
    ):
        raise InputError(
            f"features.model: {files.location} is a {config.model_type} model, which takes no "
            "images. Choose a vision model, such as 'facebook/dinov2-small'."
        )
    if not is_timm and not any(folder.glob("*processor_config.json")):
        raise InputError(
            f"features.model: {files.location} has no preprocessor_config.json, which says how to "
            "prepare an image. Save the image processor beside the model."
        )
    # Only the files that the revision stands for may be read.
    config.transformers_weights = None
    if config.model_type == "vit_mae":
        config.mask_ratio = 0.0  # It would hide patches at random.
    if is_timm and config.model_args:
        config.model_args.pop("num_classes", None)  # timm saves it; transformers passes its own.
    return config, load_processor(folder)


def _require_timm(files: ModelFiles) -> None:
    config = files.config()
    # timm would follow either to files that the revision does not stand for, even to a pickle.
    if ":" in config["architecture"] or "checkpoint_path" in (config.get("model_args") or {}):
        raise InputError(
            f"features.model: the config.json of {files.location} points to another model's "
            "files, which are not read. Give that model itself."
        )
    if not (find_spec("timm") and find_spec("torchvision")):
        raise InputError(
            f"features.model: {files.location} is a timm model. Install anlle with its `timm` "
            "extra, or add timm and the torchvision that was built for your torch."
        )


@contextmanager
def _loading(files: ModelFiles) -> Iterator[None]:
    """Without the library's reports, and with one message for the many ways in which it fails."""
    verbosity, bars = library_logging.get_verbosity(), library_logging.is_progress_bar_enabled()
    library_logging.set_verbosity_error()
    library_logging.disable_progress_bar()
    try:
        yield
    except (AnlleError, MemoryError):
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"features.model: {files.location} cannot be used. It must be a whole vision model "
            f"that transformers runs without custom code. {type(error).__name__}: {reason}"
        ) from error
    finally:
        library_logging.set_verbosity(verbosity)
        if bars:
            library_logging.enable_progress_bar()
