"""The rows that go through the command line, start-up included."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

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


def protect(photos: Sequence[Path]) -> Reading:
    with tempfile.TemporaryDirectory() as folder:
        source, dest = Path(folder, "source"), Path(folder, "dest")
        source.mkdir()
        for number, photo in enumerate(photos):
            shutil.copyfile(photo, source / f"{number:06d}{photo.suffix}")
        reading = run("protect", source, dest)
        reading.faces = sum(attempts > 0 for attempts in pq.read_table(dest / "manifest/faces")["attempts"].to_pylist())
        for row in pq.read_table(next(dest.glob("runs/*/history.parquet"))).to_pylist():
            reading.stages += Counter({row["stage"]: row["seconds"]})
        return reading
