"""Runs networks on a few fixed batch sizes, since each new size costs every layer its set-up again."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from agefm_core.device.dispatch import Key, dispatch
from agefm_core.device.packing import Rows, as_bytes, joined, packed, tensors_in, unpacked

CPU_SIZES, GPU_SIZES = (1, 2, 4, 8), (16, 64, 256)  # small batches stay in a CPU's cache


class Pass(NamedTuple):
    """A function of tensors that have a row for each face."""

    function: Callable[..., Sequence[Tensor]]
    is_static: bool = True  # it never waits for the host or reads from it, so a CUDA graph can replay it
    weight: int = 1  # a row needs the memory of this many faces


def run_batched(make: Callable[..., Pass], key: Key, columns: Sequence[Any], device: str) -> list[NDArray]:
    """The results of the pass `make(*key, device)`, which is made once, on the device that does the work."""
    rows = packed(columns)
    return unpacked(dispatch(_run, (make, key, rows.dtype), rows, device))


def sizes_for(device: torch.device, weight: int = 1) -> list[int]:
    return sorted({max(1, size // weight) for size in (CPU_SIZES if device.type == "cpu" else GPU_SIZES)})


def padded(count: int, sizes: Sequence[int]) -> Iterator[tuple[list[int], int]]:
    """The rows of each batch, filled up to one of `sizes` by repeating the last, and how many of them count."""
    for start in range(0, count, sizes[-1]):
        real = min(count - start, sizes[-1])
        yield [start + min(row, real - 1) for row in range(next(size for size in sizes if size >= real))], real


def warm_up() -> None:
    """Sets up the other sizes of every pass that has run on a GPU."""
    for runner in list(_runners.values()):
        runner.warm_up()


class _Runner:
    def __init__(self, work: Pass, example: Rows, device: torch.device) -> None:
        self._function, self._example, self._device = work.function, example, device
        self._sizes = sizes_for(device, work.weight)
        self._replays = work.is_static and device.type == "cuda"
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, tuple[Tensor, np.dtype]]] = {}

    def __call__(self, rows: Rows) -> Rows:
        return np.concatenate([self._batch(rows[some])[:real] for some, real in padded(len(rows), self._sizes)])

    def warm_up(self) -> None:
        for size in self._sizes if self._device.type != "cpu" else ():
            self._batch(self._example.repeat(size))

    @torch.no_grad()
    def _batch(self, rows: Rows) -> Rows:
        data = as_bytes(rows)
        if self._replays and len(rows) not in self._graphs:
            self._capture(data.to(self._device))
        if len(rows) in self._graphs:
            graph, inputs, (results, layout) = self._graphs[len(rows)]
            inputs.copy_(data)
            graph.replay()
        else:
            results, layout = self._compute(data.to(self._device))
        return results.cpu().numpy().view(layout)[:, 0]

    def _compute(self, data: Tensor) -> tuple[Tensor, np.dtype]:
        return joined(self._function(*tensors_in(data, self._example.dtype)))

    def _capture(self, inputs: Tensor) -> None:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(2):  # chooses the kernels and fills every cache of constants
                self._compute(inputs)
        try:
            with torch.cuda.graph(graph, _graph_memory(), stream, capture_error_mode="thread_local"):
                results = self._compute(inputs)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            logging.getLogger(__name__).warning("A pass runs without a CUDA graph, and so more slowly: %s", error)
            self._replays = False
        else:
            self._graphs[len(inputs)] = graph, inputs, results


_runners: dict[Key, _Runner] = {}


def _run(make: Callable[..., Pass], key: Key, layout: np.dtype, rows: Rows, device: str) -> Rows:
    if (name := (make, key, layout, device)) not in _runners:
        _runners[name] = _Runner(make(*key, device), rows[:1].copy(), torch.device(device))
    return _runners[name](rows)


@cache
def _graph_memory() -> Any:
    """All graphs can share it, as each one's results are fetched before the next is replayed."""
    return torch.cuda.graph_pool_handle()
