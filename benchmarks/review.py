"""Times `agefm review` in a browser, on a made-up manifest. Needs Playwright and chromium.

python -m benchmarks.review FOLDER ROWS
"""

import hashlib
import io
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image
from playwright.sync_api import sync_playwright

from agefm.infra.dest import layout
from agefm.infra.dest.destination import Destination
from agefm.infra.storage.parquet import parquet_bytes
from agefm.schemas.manifest import TABLES
from agefm_core.samples import sample_path
from benchmarks.audit import ROWS_IN_A_PART, SAMPLE

SIZE = (2048, 1536)
WITH_FILES = 20  # the first photos of the queue `matches`


def make(folder: Path, rows: int) -> None:
    """A face and five scores a photo. 2% are weak, 20% have no face, and 3% still match."""
    dest, chance = Destination(str(folder / "out")), np.random.default_rng(0)
    source = Destination(str(folder / "in")).storage
    dest.mark(source.uri, {})
    sample = {table: pq.read_table(SAMPLE / "manifest" / table) for table in TABLES}
    chosen = pa.compute.field("path") == sample["faces"]["path"][0]
    Image.open(sample_path("hopper")).resize(SIZE).save(picture := io.BytesIO(), "JPEG", quality=92)
    for start in range(0, rows, ROWS_IN_A_PART):
        paths = [f"{start:07d}/photo-{number:07d}.jpg" for number in range(start, min(rows, start + ROWS_IN_A_PART))]
        status = chance.choice(["weak", "no_face", "protected"], len(paths), p=[0.02, 0.2, 0.78])
        hashes = [hashlib.sha256(path.encode()).hexdigest() for path in paths]
        if has_files := start < WITH_FILES * ROWS_IN_A_PART:
            data = picture.getvalue() + paths[0].encode()
            status[0], hashes[0] = "protected", hashlib.sha256(data).hexdigest()
            source.write(paths[0], data)
            dest.storage.write(layout.PHOTOS + paths[0], data)
        for table, schema in TABLES.items():
            own = sample[table].filter(chosen)
            part = own.take(np.tile(np.arange(len(own)), len(paths)))
            columns = dict(zip(schema.names, part.columns, strict=True)) | {"path": np.repeat(paths, len(own))}
            if table == "photos":
                columns |= {"status": status, "source_sha256": hashes}
                columns |= {"width": [SIZE[0]] * len(paths), "height": [SIZE[1]] * len(paths)}
                for column, values in (("output_path", paths), ("output_sha256", hashes)):
                    columns[column] = pa.array(values, mask=status != "protected")
            elif table == "faces":
                columns |= {name: 1 - 0.21 * chance.random(len(part)) for name in ("confidence", "ssim")}
            else:
                excess = (chance.random(len(part)) - 0.97) / 2
                excess[: len(own) * has_files] = 0.5
                columns["original_similarity"] = part["threshold"].to_numpy() + excess
            file = folder / "out" / layout.part_file(table, f"{start:07d}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(parquet_bytes(pa.table(columns, schema)))


def measure(folder: Path) -> None:
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.monotonic()
        server = psutil.Popen(["agefm", "review", folder / "out"], stdout=subprocess.PIPE, text=True)

        def settled(selector: str = "body[aria-busy=false]") -> None:
            page.wait_for_function("selector => document.querySelector(selector)", arg=selector, timeout=300_000)

        def cpu() -> float:
            return sum(server.cpu_times()[:2])

        def timed(label: str, step: Callable[[int], object], times: int) -> None:
            seconds, before = [], cpu()
            for number in range(times):
                start = time.monotonic()
                step(number)
                settled()
                seconds.append(time.monotonic() - start)
            usual, most, spent = (
                1000 * x for x in (statistics.median(seconds), max(seconds), (cpu() - before) / times)
            )
            print(f"{label:<26}median {usual:5.0f} ms, at most {most:5.0f} ms, {spent:5.0f} ms of the server's CPU")

        def search(number: int) -> None:
            page.fill("#search input", f"photo-00{number}")
            page.keyboard.press("Enter")

        try:
            page.goto(next(line.strip() for line in server.stdout if "http://" in line))
            for label, selector in (("first photo", "#photo:not([hidden])"), ("every queue whole", "#loading[hidden]")):
                settled(selector)
                print(f"{label:<26}{time.monotonic() - started:.1f} s, {cpu():.1f} s of the server's CPU")
            settled()
            queues = ("no_face", "doubtful", "look", "sample", "matches")
            timed("another queue", lambda at: page.dispatch_event(f"#queues [name={queues[at]}]", "click"), len(queues))
            timed("next photo", lambda _: page.keyboard.press("ArrowRight"), 7)
            timed("done, next", lambda _: page.keyboard.press("n"), 6)
            timed("withhold, next", lambda _: page.keyboard.press("w"), 5)
            timed("search", search, 5)
            assert not page.text_content("#error")
            print(f"The server holds {server.memory_info().rss / 1e6:.0f} MB.")
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    if not (root := Path(sys.argv[1])).exists():
        make(root, int(sys.argv[2]))
    measure(root)
