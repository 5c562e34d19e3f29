"""Reads a face's age, sex and skin, by a ridge regression on the decoys."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from agefm_core.arrays import Pixels
from agefm_core.device.batched import Pass, run_batched
from agefm_core.models.recogniser import as_images, normalised
from agefm_core.models.specs import RECOGNISERS
from agefm_core.models.weights import locate
from agefm_core.networks.recognisers import mobilefacenet
from agefm_core.networks.tuning import tuned

# An embedding hardly tells sex. The features from which this recogniser makes its own do.
APPEARANCE_FROM = RECOGNISERS["mobilefacenet"]
_TRUNK = 21  # layers
_RIDGE = 1


def appearance(arcface_crops: Sequence[Pixels], device: str) -> Tensor:
    return torch.from_numpy(run_batched(_appearance, (), [arcface_crops], device)[0].copy())


def _appearance(device: str) -> Pass:
    layers = list(mobilefacenet.load(locate(APPEARANCE_FROM.weights)).children())
    trunk = tuned(nn.Sequential(*layers[:_TRUNK]), device, APPEARANCE_FROM.prefers_bfloat16)
    return Pass(lambda crops: [trunk(normalised(APPEARANCE_FROM, as_images(crops))).mean((2, 3))])


def fit_reader(features: Tensor, traits: Tensor) -> Tensor:
    """A matrix for `read_traits`, whose last row is the offset."""
    middle, spread = features.mean(0), features.std(0) * features.shape[1] ** 0.5 + 1e-4
    centred = (features - middle) / spread
    gram = centred @ centred.T + _RIDGE * torch.eye(len(centred))
    weights = centred.T @ torch.linalg.solve(gram, traits - traits.mean(0)) / spread[:, None]
    return torch.cat([weights, (traits.mean(0) - middle @ weights)[None]])


def read_traits(reader: Tensor, features: Tensor, arcface_crops: Sequence[Pixels]) -> Tensor:
    traits = features @ reader[:-1] + reader[-1]
    tones = torch.tensor(list(map(skin_tone, arcface_crops)))
    traits[:, -1] = (traits[:, -1] + 2 * tones) / 3  # the pixels say more, but depend on the light
    return traits


def skin_tone(arcface_crop: Pixels) -> float:
    """The cheeks' brightness, in steps that count as much as the other traits."""
    return float(np.median(arcface_crop[60:80, 28:84].mean(2))) / 40
