"""Goes on with smaller batches when memory runs out."""

import copy
import sys
from collections.abc import Callable, Sequence
from typing import Any

# Only some of these errors have a class of their own. CUDA, torch's CPU allocator, cuBLAS and cuDNN, OpenCV, C++:
_SIGNS = ("out of memory", "can't allocate memory", "alloc_failed", "insufficient memory", "bad_alloc")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _SIGNS)


class OomBackoff:
    """Runs a stage on as many faces at a time as have fitted so far."""

    def __init__(self) -> None:
        self.most = sys.maxsize

    def run(self, stage: Callable[[Sequence[Any]], None], faces: Sequence[Any]) -> None:
        while batch := faces[: self.most]:
            # A stage that breaks off has used up attempts of some faces, which would change their results.
            before = [{name: _snapshot(value) for name, value in vars(face).items()} for face in batch]
            try:
                stage(batch)
            except Exception as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self.most = len(batch) // 2
                for face, state in zip(batch, before, strict=True):
                    vars(face).update(state)
            else:
                faces = faces[len(batch) :]


def _snapshot(value: object) -> object:
    return copy.copy(value) if isinstance(value, dict | list) else value
