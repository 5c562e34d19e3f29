"""Memory over a long run through S3: python -m benchmarks.s3_memory FOLDER s3://bucket/new-prefix [COUNT [FLAG...]]

Uploads the first COUNT (2,000) JPEGs below FOLDER, runs `agefm protect` with the flags, and samples the resident memory
of the driver and of all its processes. The endpoint and keys come from the usual AWS settings.
"""

import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from agefm.infra.dest.manifest import Manifest
from agefm.infra.storage import open_storage

SLICES = 10


def resident_mib(processes: Iterable[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 2**20


def main(folder: str, address: str, count: str = "2000", *flags: str) -> None:
    source, dest = open_storage(f"{address}/in"), open_storage(f"{address}/out")
    if dest.kind():
        sys.exit(f"{dest.uri} exists: choose a new prefix.")
    files = sorted(Path(folder).rglob("*.jpg"))[: int(count)]
    source.each(lambda file: source.write(file.relative_to(folder).as_posix(), file.read_bytes()), files)

    started, samples = time.monotonic(), []
    command = [str(Path(sys.executable).with_name("agefm")), "protect", source.uri, dest.uri, *flags]
    with subprocess.Popen(command) as run:
        driver = psutil.Process(run.pid)
        while run.poll() is None:
            everyone = [driver, *driver.children(recursive=True)]
            samples.append((time.monotonic() - started, resident_mib([driver]), resident_mib(everyone)))
            time.sleep(1)

    rows = sum(part.num_rows for _, part in Manifest(dest).read_all("photos", ["path"]))
    print(f"\n{len(files):,} photos, {rows:,} rows, exit status {run.returncode}\n")
    print("| Until second | Driver's peak, MiB | Peak of all processes, MiB |\n|---|---|---|")
    for part in np.array_split(np.array(samples), min(SLICES, len(samples))):
        print("| {:,.0f} | {:,.0f} | {:,.0f} |".format(*part.max(axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
