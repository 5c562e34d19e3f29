"""OpenCV Zoo's SFace, from its block-quantised ONNX file: a 112 px crop in, 128 values out."""

from pathlib import Path

import torch
from torch import Tensor, nn

from agefm_core.networks.checkpoint import Checkpoint, reading
from agefm_core.networks.layers import conv_of, linear_of, scaled

# Output channels and stride of each separable unit.
UNITS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
_NORM_PARTS = {"_gamma": ".weight", "_beta": ".bias", "_moving_mean": ".running_mean", "_moving_var": ".running_var"}
_HEAD_EPS = 2e-5


def _dequantised(path: Path) -> dict[str, Tensor]:
    import onnx

    graph = onnx.load(path).graph
    state = {one.name: torch.tensor(onnx.numpy_helper.to_array(one)) for one in graph.initializer}
    for node in (node for node in graph.node if node.op_type == "DequantizeLinear"):
        values, scale, zero = (state.pop(name).float() for name in node.input)
        block = next(one.i for one in node.attribute if one.name == "block_size")
        scale, zero = (each.repeat_interleave(block, -1)[..., : values.shape[-1]] for each in (scale, zero))
        name = node.input[0].removesuffix("_quantized")
        state[name] = ((values - zero) * scale).reshape(state.pop(f"{name}_shape", torch.tensor(values.shape)).tolist())
    for ending, part in _NORM_PARTS.items():
        state = {key.removesuffix(ending) + part if key.endswith(ending) else key: at for key, at in state.items()}
    return {key: value for key, value in state.items() if not key.startswith("scalar_op")}  # the spec normalises


def _block(weights: Checkpoint, name: str, inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    groups = inputs if name.endswith("_dw") else 1
    weight = weights.take(f"{name}_conv2d_weight", outputs, inputs // groups, kernel, kernel)
    conv = scaled(conv_of(weight, None, stride, kernel // 2, groups), *weights.batch_norm(f"{name}_batchnorm", outputs))
    activation = nn.PReLU(outputs)
    activation.weight = nn.Parameter(weights.take(f"{name}_relu.weight", outputs, 1, 1).flatten())
    return nn.Sequential(conv, activation)


def _network(weights: Checkpoint) -> nn.Module:
    layers, width = [_block(weights, "conv_1", 3, 32, 3)], 32
    for number, (outputs, stride) in enumerate(UNITS, 2):
        layers.append(_block(weights, f"conv_{number}_dw", width, width, 3, stride))
        layers.append(_block(weights, f"conv_{number}", width, outputs, 1))
        width = outputs
    weights.norm_eps = _HEAD_EPS
    multiplier, offset = (each.repeat_interleave(49) for each in weights.batch_norm("bn1", width))
    matrix = weights.take("pre_fc1_weight", 128, width * 49)
    head = linear_of(matrix * multiplier, weights.take("pre_fc1_bias", 128) + matrix @ offset)
    return nn.Sequential(*layers, nn.Flatten(), scaled(head, *weights.batch_norm("fc1", 128)))


def load(path: Path) -> nn.Module:
    with reading(path, "SFace"):
        return Checkpoint(_dequantised(path), norm_eps=1e-3).build(_network)
