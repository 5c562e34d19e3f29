"""Keep the codecs' own messages off the terminal: a bad file is reported once, as an error."""

import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

logging.getLogger("PIL").addHandler(logging.NullHandler())

_STDERR = 2
_stderr_lock = threading.RLock()


@contextmanager
def no_pillow_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


@contextmanager
def no_native_messages() -> Iterator[None]:
    """libtiff and libpng write straight to the descriptor. It belongs to the whole process, so use this sparingly."""
    with _stderr_lock, Path(os.devnull).open("wb") as sink:
        saved = os.dup(_STDERR)
        os.dup2(sink.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
