"""The one place that starts onnxruntime, with its telemetry off."""

import os
from typing import Any


def session_of(graph: bytes, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it reports to its makers otherwise, from its import on
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # in case the caller's own code imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # PyTorch needs the same cores next
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
