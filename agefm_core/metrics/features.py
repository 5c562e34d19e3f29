"""The image features on which sets of faces are compared."""

from collections.abc import Callable
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from agefm_core.arrays import Floats
from agefm_core.models import catalogue
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks import dinov2, inception
from agefm_core.networks.tuning import tuned

FeatureName = Literal["inception", "dinov2"]

FEATURE_FILES: dict[FeatureName, WeightFile] = {"inception": catalogue.FID_INCEPTION, "dinov2": catalogue.DINOV2_SMALL}
LOADERS = {"inception": inception.load, "dinov2": dinov2.load}
BATCH_SIZE = 8


def load_features(name: FeatureName, device: torch.device | str) -> Callable[[NDArray[np.uint8]], Floats]:
    """Maps N x H x W x 3 RGB images to N feature rows. Never downloads: fetch FEATURE_FILES[name] first."""
    # Always float32, so that figures from different machines can be compared.
    network = tuned(LOADERS[name](locate(FEATURE_FILES[name])), device, prefers_bfloat16=False)

    @torch.inference_mode()
    def features(images: NDArray[np.uint8]) -> Floats:
        batches = torch.from_numpy(images.copy()).permute(0, 3, 1, 2).split(BATCH_SIZE)
        return torch.cat([network(batch.to(device) / 255).cpu() for batch in batches]).numpy()

    return features
