"""The image features on which sets of faces are compared."""

from collections.abc import Sequence
from typing import Literal

from agefm_core.arrays import Floats, Pixels
from agefm_core.device.batched import Pass, run_batched
from agefm_core.models import catalogue
from agefm_core.models.recogniser import as_images
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks import dinov2, inception
from agefm_core.networks.tuning import tuned

FeatureName = Literal["inception", "dinov2"]

FEATURE_FILES: dict[FeatureName, WeightFile] = {"inception": catalogue.FID_INCEPTION, "dinov2": catalogue.DINOV2_SMALL}
LOADERS = {"inception": inception.load, "dinov2": dinov2.load}


def features_of(name: FeatureName, images: Sequence[Pixels] | Pixels, device: str) -> Floats:
    """A row for each RGB image. Never downloads: fetch FEATURE_FILES[name] first."""
    return run_batched(_features, (name,), [images], device)[0].copy()


def _features(name: FeatureName, device: str) -> Pass:
    # Always float32, so that figures from different machines can be compared.
    network = tuned(LOADERS[name](locate(FEATURE_FILES[name])), device, prefers_bfloat16=False)
    return Pass(lambda images: [network(as_images(images))], is_static=False)
