"""A model's image processor, chosen so that installing torchvision changes no vector."""

from pathlib import Path
from typing import Any

import numpy as np
import transformers
from PIL import Image
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

from anlle.lle_ops.blocks.rows import Array


class _Dinov3Processor(transformers.ViTImageProcessorPil):  # type: ignore[misc]
    """transformers has DINOv3's for torchvision only. It is ViT's, but resizes without rounding."""

    image_mean, image_std = IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

    def resize(self, image: Array, size: Any, resample: int, **_: Any) -> Array:
        target = size.width, size.height
        if size.shortest_edge:
            _, height, width = image.shape
            scale = size.shortest_edge / min(height, width)
            target = int(scale * width + 1e-6), int(scale * height + 1e-6)
        channels = map(Image.fromarray, image.astype(np.float32))
        return np.stack([np.asarray(channel.resize(target, resample)) for channel in channels])


def load_processor(folder: Path) -> Any:
    if any(folder.glob("*processor_config.json")):
        settings, _ = _Dinov3Processor.get_image_processor_dict(folder, local_files_only=True)
        if settings.get("image_processor_type", "").startswith("DINOv3ViT"):
            return _Dinov3Processor.from_dict(settings)
    return transformers.AutoImageProcessor.from_pretrained(
        folder, backend="pil", local_files_only=True, trust_remote_code=False
    )
