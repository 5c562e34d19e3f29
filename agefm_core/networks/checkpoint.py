"""Reads weight files without running their code, and hands their tensors to a network strictly."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor, nn

from agefm_core.errors import ModelError
from agefm_core.networks.layers import Pair, conv_of, scaled

Network = TypeVar("Network", bound=nn.Module)


@contextmanager
def reading(path: Path, network: str) -> Iterator[None]:
    """Turns whatever a wrong or damaged file makes a parser raise into one ModelError."""
    try:
        yield
    except Exception as error:
        # PyTorch's own text advises loading the file unsafely, so only our own explanations are passed on.
        cause = error if isinstance(error, ModelError | OSError) else "it is damaged or holds something else"
        raise ModelError(
            f"{path} cannot be loaded as {network} ({cause}): replace it with the published file."
        ) from error


def read_state(path: Path) -> dict[str, Any]:
    if Path(path).suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # deprecation notices about old storage types, which a user cannot act on
        return dict(torch.load(path, map_location="cpu", weights_only=True))


def halved(network: nn.Module) -> dict[str, Tensor]:
    """Its weights as agefm ships them."""
    state = network.state_dict().items()
    return {key: (value.half() if value.is_floating_point() else value).cpu().contiguous() for key, value in state}


def frozen(network: Network) -> Network:
    return network.float().eval().requires_grad_(False)


class Checkpoint:
    """Tensors by key. A network takes each one once, stating its shape, and must leave none over."""

    def __init__(self, state: dict[str, Tensor], norm_eps: float = 1e-5) -> None:
        self.left = {key: value for key, value in state.items() if not key.endswith(".num_batches_tracked")}
        self.norm_eps = norm_eps

    def build(self, network: Callable[["Checkpoint"], Network]) -> Network:
        built = network(self)
        if self.left:
            raise ModelError(f"it has an unexpected entry, {min(self.left)}")
        return frozen(built)

    def take(self, key: str, *shape: int) -> Tensor:
        if key not in self.left or self.left[key].shape != shape:
            raise ModelError(f"it has no entry {key} of shape {shape}")
        return self.left.pop(key).float()

    def conv(
        self,
        name: str,
        inputs: int,
        outputs: int,
        kernel: Pair,
        *,
        stride: int = 1,
        padding: Pair = 0,
        groups: int = 1,
        bias: bool = False,
        norm: str | None = None,
    ) -> nn.Conv2d:
        """The convolution `name`, with the batch norm `norm` that follows it folded in."""
        sides = (kernel, kernel) if isinstance(kernel, int) else kernel
        weight = self.take(f"{name}.weight", outputs, inputs // groups, *sides)
        conv = conv_of(weight, self.take(f"{name}.bias", outputs) if bias else None, stride, padding, groups)
        return scaled(conv, *self.batch_norm(norm, outputs)) if norm else conv

    def prelu(self, name: str, width: int) -> nn.PReLU:
        layer = nn.PReLU(width)
        layer.weight = nn.Parameter(self.take(f"{name}.weight", width))
        return layer

    def batch_norm(self, name: str, width: int) -> tuple[Tensor, Tensor]:
        """The multiplier and offset that a batch norm amounts to in eval mode."""
        weight, bias, mean, variance = (
            self.take(f"{name}.{part}", width) for part in ("weight", "bias", "running_mean", "running_var")
        )
        multiplier = weight * (variance + self.norm_eps).rsqrt()
        return multiplier, bias - multiplier * mean
