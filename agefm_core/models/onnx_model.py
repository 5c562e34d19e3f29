"""An ONNX recogniser under onnxruntime. Imports no torch, so that a request can be checked early."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from agefm_core.arrays import Floats
from agefm_core.errors import ModelError
from agefm_core.networks.onnx_session import session_of

if TYPE_CHECKING:
    from onnx import ModelProto

_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(double)": np.float64}


def read_graph(path: Path) -> "ModelProto":
    import onnx

    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:
        raise ModelError(f"{path} is damaged or is not an ONNX file.") from error
    if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
        raise ModelError(
            f"{path} keeps its weights in another file, which its hash would not cover: join them with "
            "`onnx.save(onnx.load(FILE), NEW_FILE)`."
        )
    return model


class OnnxModel:
    """Takes N x 3 x H x W, whatever layout, precision and batch size the file has fixed."""

    def __init__(self, path: Path, threads: int) -> None:
        self.path, graph = path, read_graph(path).SerializeToString()
        try:
            self._session = session_of(graph, threads)
        except Exception as error:
            raise ModelError(f"{path} cannot be loaded by onnxruntime: {error}") from error
        inputs = self._session.get_inputs()
        shape = [side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape] if inputs else []
        if len(inputs) != 1 or len(shape) != 4 or 3 not in (shape[1], shape[3]) or inputs[0].type not in _TYPES:
            takes = ", ".join(f"{one.type} {one.shape}" for one in inputs)
            raise ModelError(f"{path} must take one batch of colour pictures as floats, but it takes {takes}.")
        self._input, self.dtype = inputs[0].name, _TYPES[inputs[0].type]
        self.batch, self.channels_last = shape[0], shape[1] != 3
        self.sides = shape[1:3] if self.channels_last else shape[2:]

    def __call__(self, images: Floats) -> Floats:
        """The first output, a row for each picture."""
        images = (images.transpose(0, 2, 3, 1) if self.channels_last else images).astype(self.dtype)
        # One at a time where it may: files that declare a free batch size often reshape to a batch of 1 inside.
        batches = (np.repeat(image[None], self.batch or 1, axis=0) for image in images)
        try:
            outputs = [self._session.run(None, {self._input: batch})[0] for batch in batches]
        except Exception as error:
            raise ModelError(f"{self.path} fails on pictures of shape {images.shape[1:]}: {error}") from error
        return np.stack([output.reshape(self.batch or 1, -1)[0] for output in outputs]).astype(np.float32)
