"""How agefm's own processes start."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

WORKER_ENVIRONMENT = {
    # Threads that spin while they wait are many times slower on a machine with other work.
    "OMP_WAIT_POLICY": "PASSIVE",
    # Keeping each batch size's kernels, and freed memory, makes a step 30% cheaper.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "8192",
    "LRU_CACHE_CAPACITY": "8192",
    "MALLOC_MMAP_THRESHOLD_": str(1 << 27),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}


@contextmanager
def starting_up() -> Iterator[None]:
    """What large imports make lasts. Searching it for garbage takes a fifth of their time, and more at the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
