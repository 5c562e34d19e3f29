"""Converts the variables of STGAN's TensorFlow generator to a PyTorch state dict."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from agefm_core.arrays import Floats

GATES = ("reset", "update", "candidate")  # in the order in which TensorFlow numbered each unit's convolutions
_PARTS = {
    "weights": "weight",
    "biases": "bias",
    "gamma": "weight",
    "beta": "bias",
    "moving_mean": "running_mean",
    "moving_variance": "running_var",
}
_VARIABLE = re.compile(rf"G(enc|dec|stu)/Conv(2d_transpose)?(?:_(\d+))?/(BatchNorm/)?({'|'.join(_PARTS)})")


def is_generators(name: str) -> bool:
    """A training checkpoint holds the discriminator and Adam's moments too."""
    return bool(_VARIABLE.fullmatch(name))


def convert(variables: Mapping[str, Floats]) -> dict[str, Tensor]:
    state = {}
    for name, array in variables.items():
        if match := _VARIABLE.fullmatch(name):
            scope, transposed, number, norm, part = match.groups()
            at = int(number or 0)
            if scope == "stu":
                layer = f"stu.{at}.upsampled" if transposed else f"stu.{at // 3}.{GATES[at % 3]}"
                layer += ".norm" if norm else ""
            else:
                layer = f"{scope}_layers.{at}.layers.{int(bool(norm))}"
            tensor = torch.tensor(array)
            state[f"{layer}.{_PARTS[part]}"] = tensor.permute(3, 2, 0, 1) if tensor.ndim == 4 else tensor
    return state
