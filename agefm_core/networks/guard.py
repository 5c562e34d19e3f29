"""The guard: the front of MobileFaceNet, trained further to tell faces that agefm has changed from clean ones."""

from pathlib import Path

import torch
from torch import Tensor, nn

from agefm_core.networks.checkpoint import frozen, read_state, reading
from agefm_core.networks.cpu_kernels import avoid_slow_kernels
from agefm_core.networks.recognisers import mobilefacenet
from agefm_core.networks.tuning import mixed_precision

STEM, TRUNK = 5, 17  # of MobileFaceNet's layers: those that stay as they are, and all that are used


class Guard(nn.Sequential):
    def __init__(self, mobilefacenet_file: Path) -> None:
        trunk = list(mobilefacenet.load(mobilefacenet_file).children())[:TRUNK]
        super().__init__(*trunk, nn.BatchNorm2d(128), nn.Conv2d(128, 128, 1), nn.ReLU(), nn.Conv2d(128, 1, 1))
        avoid_slow_kernels(self, torch.bfloat16)

    def forward(self, crops: Tensor) -> Tensor:
        """ArcFace crops as MobileFaceNet takes them in, and a logit for each place on the face out."""
        with mixed_precision(crops.device):
            return super().forward(crops.contiguous(memory_format=torch.channels_last)).float()[:, 0, 2:-1, 2:-2]


def load(path: Path, mobilefacenet_file: Path) -> Guard:
    network = Guard(mobilefacenet_file)
    with reading(path, "the guard"):
        network.load_state_dict(read_state(path))
    return frozen(network)
