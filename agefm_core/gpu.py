"""Whether this machine has a GPU, and whether torch can use it. Light to import."""

import os
from functools import cache
from pathlib import Path

GPU = "cuda"
_DEVICE_FILES = Path("/dev")


def has_gpu() -> bool:
    """By its device file, which is there even where the driver's libraries are missing or too old."""
    return os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and any(_DEVICE_FILES.glob("nvidia[0-9]*"))


@cache
def gpu_fault() -> str | None:
    """Runs a kernel, since torch also calls a card available that it has no kernels for."""
    import torch

    try:
        torch.ones(1, device=GPU).add(1).item()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        return f"torch {torch.__version__} cannot use the GPU ({cause}). docs/cluster.md says what it needs."
    return None
