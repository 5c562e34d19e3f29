"""FaceNet (Inception-ResNet-v1): a 160 px crop in, 512 values out."""

import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.errors import ModelError
from agefm_core.networks.checkpoint import Checkpoint, read_state, reading
from agefm_core.networks.layers import Pair, Residual, linear_of, scaled

Branch = list[tuple[Pair, int]]  # the kernel and output channels of each convolution

UNIT_1: list[Branch] = [[(1, 32)], [(1, 32), (3, 32)], [(1, 32), (3, 32), (3, 32)]]
UNIT_2: list[Branch] = [[(1, 128)], [(1, 128), ((1, 7), 128), ((7, 1), 128)]]
UNIT_3: list[Branch] = [[(1, 192)], [(1, 192), ((1, 3), 192), ((3, 1), 192)]]
REDUCTION_1: list[Branch] = [[(3, 384)], [(1, 192), (3, 192), (3, 256)]]
REDUCTION_2: list[Branch] = [[(1, 256), (3, 384)], [(1, 256), (3, 256)], [(1, 256), (3, 256), (3, 256)]]


class Branches(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], dim=1)


def _block(
    weights: Checkpoint, name: str, inputs: int, outputs: int, kernel: Pair, stride: int = 1, padded: bool = False
) -> nn.Module:
    rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
    padding = (rows // 2, columns // 2) if padded else 0
    conv = weights.conv(f"{name}.conv", inputs, outputs, kernel, stride=stride, padding=padding, norm=f"{name}.bn")
    return nn.Sequential(conv, nn.ReLU())


def _branch(weights: Checkpoint, name: str, inputs: int, branch: Branch, last_stride: int) -> nn.Module:
    blocks = []
    for index, (kernel, outputs) in enumerate(branch):
        key = f"{name}.{index}" if len(branch) > 1 else name
        stride = last_stride if index == len(branch) - 1 else 1
        blocks.append(_block(weights, key, inputs, outputs, kernel, stride, padded=stride == 1))
        inputs = outputs
    return nn.Sequential(*blocks)


def _branches(weights: Checkpoint, name: str, inputs: int, branches: list[Branch], last_stride: int = 1) -> Branches:
    return Branches(_branch(weights, f"{name}.branch{i}", inputs, b, last_stride) for i, b in enumerate(branches))


def _unit(weights: Checkpoint, name: str, width: int, branches: list[Branch], scale: float) -> nn.Module:
    mix = weights.conv(f"{name}.conv2d", sum(branch[-1][1] for branch in branches), width, 1, bias=True)
    return Residual(_branches(weights, name, width, branches), scaled(mix, torch.full([width], scale)))


def _repeat(weights: Checkpoint, name: str, count: int, width: int, branches: list[Branch], scale: float) -> nn.Module:
    return nn.Sequential(
        *(nn.Sequential(_unit(weights, f"{name}.{i}", width, branches, scale), nn.ReLU()) for i in range(count))
    )


def _reduction(weights: Checkpoint, name: str, inputs: int, branches: list[Branch]) -> nn.Module:
    return _branches(weights, name, inputs, branches, last_stride=2).append(nn.MaxPool2d(3, 2))


class FaceNet(nn.Sequential):
    """Layers run in the order in which they are assigned. The embedding is not scaled to unit length."""

    def __init__(self, weights: Checkpoint) -> None:
        super().__init__()
        self.conv2d_1a = _block(weights, "conv2d_1a", 3, 32, 3, stride=2)
        self.conv2d_2a = _block(weights, "conv2d_2a", 32, 32, 3)
        self.conv2d_2b = _block(weights, "conv2d_2b", 32, 64, 3, padded=True)
        self.maxpool_3a = nn.MaxPool2d(3, 2)
        self.conv2d_3b = _block(weights, "conv2d_3b", 64, 80, 1)
        self.conv2d_4a = _block(weights, "conv2d_4a", 80, 192, 3)
        self.conv2d_4b = _block(weights, "conv2d_4b", 192, 256, 3, stride=2)
        self.repeat_1 = _repeat(weights, "repeat_1", 5, 256, UNIT_1, 0.17)
        self.mixed_6a = _reduction(weights, "mixed_6a", 256, REDUCTION_1)
        self.repeat_2 = _repeat(weights, "repeat_2", 10, 896, UNIT_2, 0.10)
        self.mixed_7a = _reduction(weights, "mixed_7a", 896, REDUCTION_2)
        self.repeat_3 = _repeat(weights, "repeat_3", 5, 1792, UNIT_3, 0.20)
        self.block8 = _unit(weights, "block8", 1792, UNIT_3, 1.0)
        last = scaled(linear_of(weights.take("last_linear.weight", 512, 1792)), *weights.batch_norm("last_bn", 512))
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), last)


def from_state(state: dict[str, Tensor]) -> FaceNet:
    """Any FaceNet's tensors as a network. The classifier it was trained with is dropped."""
    used = {key: value for key, value in state.items() if key not in ("logits.weight", "logits.bias")}
    return Checkpoint(used, norm_eps=1e-3).build(FaceNet)


def probe(network: nn.Module) -> Tensor:
    """The embedding of a fixed smooth image. NumPy promises that RandomState's stream never changes."""
    coarse = torch.from_numpy(np.random.RandomState(0).uniform(-1, 1, (1, 3, 10, 10))).float()
    return network(F.interpolate(coarse, size=160, mode="bilinear"))[0]


def load(path: Path) -> nn.Module:
    """The CASIA-WebFace model. It has no known hash, so it is recognised by what it computes."""
    recorded = torch.tensor(json.loads((files("agefm_core.networks.recognisers") / "facenet_probe.json").read_text()))
    with reading(path, "FaceNet"):
        network = from_state(read_state(path))
        if not F.cosine_similarity(probe(network), recorded, dim=0) > 0.99:  # written so that NaN is refused too
            raise ModelError("it does not compute what the published 20180408-102900-casia-webface model does")
    return network


def load_any(path: Path) -> nn.Module:
    with reading(path, "FaceNet"):
        return from_state(read_state(path))
