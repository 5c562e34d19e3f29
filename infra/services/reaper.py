"""Run as a module with a folder and process ids, it removes them all when its stdin closes.

Stdin closes however the parent ends. After a SIGKILL, Ray would leave its files, and its agents for a while.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def clean_up_after_parent(folder: str, pids: set[int]) -> None:
    processes = [process for process in psutil.process_iter() if process.pid in pids]  # safe against reused ids
    sys.stdin.read()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    clean_up_after_parent(sys.argv[1], set(map(int, sys.argv[2:])))
