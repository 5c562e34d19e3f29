"""EdgeFace (timm's EdgeNeXt): a 112 px crop in, 512 values out."""

from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn

from agefm_core.networks.checkpoint import frozen, read_state, reading

PACKED = "._packed_params._packed_params"
QUANTISER_SETTINGS = (".scale", ".zero_point", "._packed_params.dtype")


def dequantised(state: dict[str, Any]) -> dict[str, Tensor]:
    """The file's int8 linear layers as floats, which have gradients, under timm's keys."""
    plain: dict[str, Tensor] = {}
    for key, value in state.items():
        key = key.removeprefix("model.")
        if key.endswith(PACKED):
            layer = key.removesuffix(PACKED)
            plain |= {f"{layer}.weight": value[0].dequantize(), f"{layer}.bias": value[1]}
        elif not key.endswith(QUANTISER_SETTINGS):
            plain[key] = value
    return plain


def _load(path: Path, name: str, architecture: str) -> nn.Module:
    network = timm.create_model(architecture, num_classes=512)
    with reading(path, name):
        network.load_state_dict(dequantised(read_state(path)))
    return frozen(network)


def load_xs(path: Path) -> nn.Module:
    return _load(path, "EdgeFace-XS", "edgenext_x_small")


def load_xxs(path: Path) -> nn.Module:
    return _load(path, "EdgeFace-XXS", "edgenext_xx_small")
