"""The accuracies that the paper gives for its method, and the runs that may be set beside them."""

from anlle.configs.loading import load_config
from anlle.configs.schema import PIXELS
from anlle.store.records import RunRecord

# In percent, by preset and dimension.
PUBLISHED_ACCURACY = {
    "usps": {30: 86.95},
    "orl": {30: 95.5, 40: 96.5, 50: 95.25, 60: 95.5},
}
# The sections of a config that can change the embedding's accuracy.
_EXPERIMENT = ("source", "features", "split", "neighbors", "weights", "embedding")


def published_accuracy(record: RunRecord) -> dict[int, float]:
    """Return the paper's accuracy by dimension; nothing unless the run has a preset's settings."""
    preset = record.config["source"]["dataset"]
    if preset not in PUBLISHED_ACCURACY:
        return {}
    # A record holds what the run decided for the settings that the preset leaves open.
    decided = {"features.model": PIXELS, "source.keep_pixels": True}
    settings = load_config(preset, decided).model_dump(mode="json")
    is_the_experiment = all(record.config[name] == settings[name] for name in _EXPERIMENT)
    return PUBLISHED_ACCURACY[preset] if is_the_experiment else {}
