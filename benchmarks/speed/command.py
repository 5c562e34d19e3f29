"""The rows that go through the command line, start-up included."""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from timeit import timeit

import psutil
import pyarrow.parquet as pq

from benchmarks.speed.meter import Reading


def run(*arguments: str | Path) -> Reading:
    """Its peak is that of all the command's processes together."""
    reading, started = Reading(), time.perf_counter()
    process = psutil.Popen([Path(sys.executable).with_name("agefm"), *arguments], stdout=subprocess.DEVNULL)
    while reading.seconds == 0:
        try:
            if status := process.wait(3):
                sys.exit(f"agefm {arguments[0]} ended with status {status}.")
            reading.seconds = time.perf_counter() - started
        except psutil.TimeoutExpired:
            with suppress(psutil.Error):
                used = sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
                reading.peak_bytes = max(reading.peak_bytes, used)
    return reading


def warm_call(photos: Sequence[Path]) -> float:
    """The median seconds of `agefm.protect_image`, after its first call."""
    import agefm

    return median(timeit(partial(agefm.protect_image, photo), number=1) for photo in photos[:21])


def protect(photos: Sequence[bytes]) -> Reading:
    with tempfile.TemporaryDirectory() as folder:
        source, dest = Path(folder, "source"), Path(folder, "dest")
        source.mkdir()
        for number, photo in enumerate(photos):
            (source / f"{number:06d}.jpg").write_bytes(photo)
        reading = run("protect", source, dest)
        reading.faces = sum(attempts > 0 for attempts in pq.read_table(dest / "manifest/faces")["attempts"].to_pylist())
        for row in pq.read_table(next(dest.glob("runs/*/history.parquet"))).to_pylist():
            reading.stages += Counter({row["stage"]: row["seconds"]})
        return reading
