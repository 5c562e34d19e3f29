"""Puts a network in the memory layout and precision that run fastest on a device."""

import copy
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

from agefm_core.networks.cpu_kernels import avoid_slow_kernels


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. PyTorch emulates it elsewhere, more slowly than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """For a network that is also trained, and so keeps its weights in float32. A CUDA graph allows no cache."""
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False) if has_bfloat16(device) else nullcontext()


class Tuned(nn.Module):
    def __init__(self, network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        self.network = network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dtype = dtype

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x.to(self.dtype, memory_format=torch.channels_last)).float()


def tuned(module: nn.Module, device: torch.device | str, prefers_bfloat16: bool) -> nn.Module:
    """A copy of `module` on `device` that takes and returns float32, whatever it computes in."""
    device = torch.device(device)
    dtype = torch.bfloat16 if prefers_bfloat16 and has_bfloat16(device) else torch.float32
    network = copy.deepcopy(module)
    if device.type == "cpu":
        avoid_slow_kernels(network, dtype)
    return Tuned(network, device, dtype).eval()
