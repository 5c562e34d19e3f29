"""The one place that starts onnxruntime, with its telemetry off."""

import os
from pathlib import Path
from typing import Any


def session_of(graph: bytes, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it reports to its makers otherwise, from its import on
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller's own code imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # PyTorch needs the same cores next
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def for_any_size(path: Path) -> bytes:
    """A convolutional network without the fixed shape that its file declares."""
    import onnx

    model = onnx.load(path)
    del model.graph.value_info[:]
    del model.graph.input[1:]  # old files list their weights as inputs, which keeps them from being optimised
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.ClearField("shape")
    return model.SerializeToString()
