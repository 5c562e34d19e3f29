"""What a timed piece of work reports, and the clocks and counters behind it."""

import resource
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from agefm_core.pipeline.attack import Attacker


@dataclass
class Reading:
    """Of one or more processes that ran side by side."""

    faces: int = 0
    seconds: float = 0
    stages: Counter[str] = field(default_factory=Counter)  # seconds, summed over the processes
    operations: float = 0
    peak_bytes: int = 0

    def __add__(self, other: "Reading") -> "Reading":
        return Reading(
            self.faces + other.faces,
            max(self.seconds, other.seconds),
            self.stages + other.stages,
            self.operations + other.operations,
            self.peak_bytes + other.peak_bytes,
        )

    @property
    def rate(self) -> float:
        return self.faces / self.seconds


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


class Meter:
    """Notes each pass through the networks, and counts their operations only once the clock has stopped."""

    def __init__(self, attacker: Attacker) -> None:
        self._reading = Reading()
        self._passes: Counter[tuple[nn.Module, torch.Size]] = Counter()
        self._device = attacker.ensemble.surrogates[0].device
        networks = [member.recogniser.network for member in attacker.ensemble.members]
        for held in vars(attacker.plain.generator).values() if attacker.plain.generator else ():
            if isinstance(held, nn.Module):
                networks += (
                    held.children() if attacker.plain.generator and attacker.plain.generator.spec.ffhq_size else [held]
                )
        self._hooks = [network.register_forward_hook(self._note) for network in networks]

    def _note(self, network: nn.Module, inputs: tuple[Tensor, ...], output: object) -> None:
        # The gradient for the input takes as many multiplications as the pass itself.
        self._passes[network, inputs[0].shape[1:]] += len(inputs[0]) * (2 if inputs[0].requires_grad else 1)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = now()
        yield
        self._reading.stages[name] += now() - started  # type: ignore[assignment]

    def read(self, faces: int) -> Reading:
        reading = self._reading
        reading.faces, reading.seconds = faces, reading.stages.total()
        reading.peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        if self._device.type == "cuda":
            reading.peak_bytes = torch.cuda.max_memory_allocated()
        for hook in self._hooks:
            hook.remove()
        for (network, shape), passes in self._passes.items():
            with torch.no_grad(), FlopCounterMode(display=False) as counter:
                network(torch.zeros(1, *shape, device=self._device))
            reading.operations += passes * counter.get_total_flops()
        return reading


def matrix_rate(device: str, dtype: torch.dtype) -> float:
    """Operations a second: the best of several products, on every core."""
    side = 2048 if device == "cpu" else 8192
    matrix = torch.randn(side, side, device=device).to(dtype)
    times = []
    for _ in range(8):
        started = now()
        matrix @ matrix
        times.append(now() - started)
    return 2 * side**3 / min(times)
