"""Keeps the numerical libraries to one thread in a process that belongs to somebody else."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cv2
import torch
from threadpoolctl import threadpool_limits

_turn = threading.Lock()  # the counts belong to the process, so overlapping calls would restore each other's


@contextmanager
def one_thread() -> Iterator[None]:
    """Idle threads spin, which is many times slower on a busy machine. Only a new process can be told not to."""
    with _turn, ExitStack() as restore:
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.callback(cv2.setNumThreads, cv2.getNumThreads())
        restore.enter_context(threadpool_limits(1, "blas"))
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
        yield
