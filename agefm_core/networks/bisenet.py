"""BiSeNet (Yu et al. 2018) as trained on CelebAMask-HQ: a 512 px crop in, a score for each of 19 labels out."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.arrays import Pixels
from agefm_core.networks.checkpoint import Checkpoint, read_state, reading
from agefm_core.networks.recognisers.ir_resnet import Gate

SIZE, LABELS, HAIR = 512, 19, 17
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_TRAINING_HEADS = ("conv_out16.", "conv_out32.")


def _block(weights: Checkpoint, name: str, inputs: int, outputs: int, kernel: int) -> nn.Module:
    conv = weights.conv(f"{name}.conv", inputs, outputs, kernel, padding=kernel // 2, norm=f"{name}.bn")
    return nn.Sequential(conv, nn.ReLU())


class _ResNetUnit(nn.Module):
    def __init__(self, weights: Checkpoint, name: str, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            weights.conv(f"{name}.conv1", inputs, outputs, 3, stride=stride, padding=1, norm=f"{name}.bn1"),
            nn.ReLU(),
            weights.conv(f"{name}.conv2", outputs, outputs, 3, padding=1, norm=f"{name}.bn2"),
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            key = f"{name}.downsample"
            self.shortcut = weights.conv(f"{key}.0", inputs, outputs, 1, stride=stride, norm=f"{key}.1")

    def forward(self, x: Tensor) -> Tensor:
        return (self.path(x) + self.shortcut(x)).relu()


def _layer(weights: Checkpoint, number: int, inputs: int, outputs: int) -> nn.Module:
    name = f"cp.resnet.layer{number}"
    return nn.Sequential(*(_ResNetUnit(weights, f"{name}.{i}", n, outputs) for i, n in enumerate((inputs, outputs))))


def _attention(weights: Checkpoint, name: str, inputs: int) -> nn.Module:
    gate = Gate(weights.conv(f"{name}.conv_atten", 128, 128, 1, norm=f"{name}.bn_atten"))
    return nn.Sequential(_block(weights, f"{name}.conv", inputs, 128, 3), gate)


def _head(weights: Checkpoint, name: str, inputs: int, width: int) -> nn.Module:
    return nn.Sequential(
        _block(weights, f"{name}.conv", inputs, width, 3), weights.conv(f"{name}.conv_out", width, LABELS, 1)
    )


class BiSeNet(nn.Module):
    def __init__(self, weights: Checkpoint) -> None:
        super().__init__()
        self.conv1 = weights.conv("cp.resnet.conv1", 3, 64, 7, stride=2, padding=3, norm="cp.resnet.bn1")
        self.maxpool = nn.MaxPool2d(3, 2, padding=1)
        self.layer1, self.layer2 = _layer(weights, 1, 64, 64), _layer(weights, 2, 64, 128)
        self.layer3, self.layer4 = _layer(weights, 3, 128, 256), _layer(weights, 4, 256, 512)
        self.conv_avg = _block(weights, "cp.conv_avg", 512, 128, 1)
        self.arm32, self.arm16 = _attention(weights, "cp.arm32", 512), _attention(weights, "cp.arm16", 256)
        self.conv_head32 = _block(weights, "cp.conv_head32", 128, 128, 3)
        self.conv_head16 = _block(weights, "cp.conv_head16", 128, 128, 3)
        self.fuse = _block(weights, "ffm.convblk", 256, 256, 1)
        self.gate = Gate(weights.conv("ffm.conv1", 256, 64, 1), nn.ReLU(), weights.conv("ffm.conv2", 64, 256, 1))
        self.conv_out = _head(weights, "conv_out", 256, 256)

    def forward(self, x: Tensor) -> Tensor:
        eighth = self.layer2(self.layer1(self.maxpool(self.conv1(x).relu())))
        sixteenth = self.layer3(eighth)
        deepest = self.layer4(sixteenth)
        context = self.conv_avg(deepest.mean((2, 3), keepdim=True)) + self.arm32(deepest)
        context = self.conv_head32(F.interpolate(context, sixteenth.shape[2:])) + self.arm16(sixteenth)
        fused = self.fuse(torch.cat([eighth, self.conv_head16(F.interpolate(context, eighth.shape[2:]))], dim=1))
        return F.interpolate(self.conv_out(fused + self.gate(fused)), x.shape[2:], mode="bilinear", align_corners=True)


def load(path: Path) -> BiSeNet:
    with reading(path, "BiSeNet"):
        state = {key: value for key, value in read_state(path).items() if not key.startswith(_TRAINING_HEADS)}
        return Checkpoint(state).build(BiSeNet)


class BiSeNetHair:
    def __init__(self, path: Path, device: str) -> None:
        self._network, self._device = load(path).to(device), device

    def __call__(self, crop: Pixels) -> NDArray[np.bool_]:
        pixels = np.asarray(Image.fromarray(crop).resize((SIZE, SIZE), Image.Resampling.BILINEAR), np.float32)
        scores = self._network(torch.from_numpy((pixels / 255 - _MEAN) / _STD).permute(2, 0, 1)[None].to(self._device))
        return (F.interpolate(scores, crop.shape[:2], mode="area")[0].argmax(0) == HAIR).cpu().numpy()
