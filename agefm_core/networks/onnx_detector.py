"""A convolutional detector's ONNX file. Imports torch only where a GPU runs it."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import cv2
import numpy as np

from agefm_core.arrays import Floats, Pixels
from agefm_core.device.dispatch import dispatch
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks.onnx_session import for_any_size, session_of

if TYPE_CHECKING:
    from agefm_core.device.batched import Pass

_WORTH_SENDING = 100_000  # pixels; a core reads fewer before a GPU's answer would be back
_CACHED = 40_000  # pixels that a core reads at once
_GPU_SIDES = (64, 96, 384, 768)


class Maps(NamedTuple):
    """A detector's outputs for one view."""

    shape: tuple[int, ...]  # of the view as it was read, which may have been padded below and to the right
    outputs: list[Floats]


def maps_of(file: WeightFile, bgr: bool, views: Sequence[Pixels]) -> list[Maps]:
    if sum(view.size for view in views) < 3 * _WORTH_SENDING:
        return _maps(file, bgr, views, "cpu")
    return dispatch(_maps, (file, bgr), list(views), "cpu")


@cache
def load_session(file: WeightFile) -> Any:
    return session_of(for_any_size(locate(file)), cv2.getNumThreads())


def _maps(file: WeightFile, bgr: bool, views: Sequence[Pixels], device: str) -> list[Maps]:
    if device != "cpu":
        return maps_by_torch(file, bgr, views, device)
    session, maps = load_session(file), list[Maps]()
    for shape, alike in groupby(views, np.shape):
        planes, step = [cv2.split(view)[:: -1 if bgr else 1] for view in alike], max(1, _CACHED // shape[0] // shape[1])
        for batch in (np.array(planes[at : at + step], np.float32) for at in range(0, len(planes), step)):
            outputs = _by_view(session.run(None, {session.get_inputs()[0].name: batch}), len(batch))
            maps += (Maps(shape[:2], list(own)) for own in zip(*outputs, strict=True))
    return maps


def _by_view(outputs: Sequence[Any], count: int) -> list[Any]:
    """YuNet's file joins the rows of a whole batch."""
    return [one if one.ndim == 4 else one.reshape(count, -1, one.shape[-1]) for one in outputs]


def maps_by_torch(file: WeightFile, bgr: bool, views: Sequence[Pixels], device: str) -> list[Maps]:
    """Each view is padded to one of a few squares."""
    from agefm_core.device.batched import run_batched

    sides = [next(side for side in _GPU_SIDES if side >= max(view.shape[:2])) for view in views]
    maps: dict[int, Maps] = {}
    for side in set(sides):
        rows = [row for row, own in enumerate(sides) if own == side]
        squares = [
            np.pad(views[row], [(0, side - length) for length in views[row].shape[:2]] + [(0, 0)]) for row in rows
        ]
        outputs = run_batched(_converted, (file, bgr, side), [squares], device)
        maps |= {row: Maps((side, side), own) for row, *own in zip(rows, *outputs, strict=True)}
    return [maps[row] for row in range(len(views))]


def _converted(file: WeightFile, bgr: bool, side: int, device: str) -> "Pass":
    import onnx
    from onnx2torch import convert

    from agefm_core.device.batched import Pass

    graph = onnx.load_from_string(for_any_size(locate(file)))
    for axis in "NCHW":  # the converter needs the rank
        graph.graph.input[0].type.tensor_type.shape.dim.add(dim_param=axis)
    network = convert(graph).eval().requires_grad_(False)
    for name, layer in network.named_children():
        if name != "initializers":  # shapes and scales, which are read on the host
            layer.to(device)

    def run(views: Any) -> list[Any]:
        planes = views.permute(0, 3, 1, 2).float()
        return _by_view(network(planes.flip(1) if bgr else planes), len(views))

    return Pass(run, weight=max(1, side // 96))
