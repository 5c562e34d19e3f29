"""Goes on with smaller batches when memory runs out."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Only some of these errors have a class of their own. CUDA, torch's CPU allocator, cuBLAS and cuDNN, OpenCV, C++:
_SIGNS = ("out of memory", "can't allocate memory", "alloc_failed", "insufficient memory", "bad_alloc")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _SIGNS)


class OomBackoff:
    """Runs some work on as many items at a time as have fitted so far."""

    def __init__(self) -> None:
        self.most = sys.maxsize

    def run(self, work: Callable[[Any], Any], items: Any) -> Any:
        results = []
        while len(batch := items[: self.most]):
            try:
                results.append(work(batch))
            except Exception as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.most = len(batch) // 2
            else:
                items = items[len(batch) :]
        return joined(results)


def joined(parts: Sequence[Any]) -> Any:
    """Lists as one list, or arrays as one array."""
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else [item for part in parts for item in part]
