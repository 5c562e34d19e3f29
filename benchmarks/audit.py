"""Times the audit, the closing checks and the report on a made-up result with tiny files.

python -m benchmarks.audit FOLDER ROWS
"""

import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from agefm.infra.dest.destination import Destination
from agefm.infra.storage.parquet import parquet_bytes
from agefm.schemas.manifest import TABLES

SAMPLE = Path(__file__).parents[1] / "tests/schemas/format-1/result"
ROWS_IN_A_PART = 500
CLOSING = "import sys, agefm.infra.audit.closing as c, agefm.infra.storage as s; "
CLOSING += "assert c.closing_checks(s.open_storage(sys.argv[1]), {}).ok"


def make(folder: Path, rows: int) -> None:
    """Repeats one protected photo's rows, with a face and five scores each."""
    Destination(str(folder)).mark(None)
    for record in SAMPLE.glob("runs/*/settings.json"):
        Destination(str(folder)).storage.write(str(record.relative_to(SAMPLE)), record.read_bytes())
    sample = {table: pq.read_table(SAMPLE / "manifest" / table) for table in TABLES}
    chosen = pa.compute.field("path") == sample["faces"]["path"][0]
    noise = np.random.default_rng(0)
    for start in range(0, rows, ROWS_IN_A_PART):
        paths = [f"{start:07d}/photo-{number:07d}.jpg" for number in range(start, min(rows, start + ROWS_IN_A_PART))]
        (folder / "photos" / paths[0]).parent.mkdir(parents=True)
        for path in paths:
            (folder / "photos" / path).write_text(path)
        for table, schema in TABLES.items():
            own = sample[table].filter(chosen)
            part = own.take(np.tile(np.arange(len(own)), len(paths)))
            columns = dict(zip(schema.names, part.columns, strict=True)) | {"path": np.repeat(paths, len(own))}
            if table == "photos":
                columns |= {"output_path": paths, "output_bytes": [len(path) for path in paths]}
                for column, salt in (("output_sha256", ""), ("source_sha256", "source")):
                    columns[column] = [hashlib.sha256((salt + path).encode()).hexdigest() for path in paths]
            if table == "scores":
                columns["original_similarity"] = part["original_similarity"].to_numpy() - noise.random(len(part)) / 1e4
            (folder / "manifest" / table).mkdir(parents=True, exist_ok=True)
            (folder / "manifest" / table / f"{start:07d}.parquet").write_bytes(parquet_bytes(pa.table(columns, schema)))


def timed(label: str, *command: str | Path) -> None:
    started, process = time.monotonic(), subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    seconds, cpu = time.monotonic() - started, used.ru_utime + used.ru_stime
    print(f"{label:<28}{seconds:6.1f} s {cpu:6.1f} s of CPU {used.ru_maxrss / 1024:6.0f} MB  exit {status >> 8}")


if __name__ == "__main__":
    dest = Path(sys.argv[1])
    if not dest.exists():
        make(dest, int(sys.argv[2]))
    timed("audit", "agefm", "audit", dest)
    timed("closing checks", sys.executable, "-c", CLOSING.format(True), dest)
    timed("closing checks, idle rerun", sys.executable, "-c", CLOSING.format(False), dest)
    timed("report", "agefm", "report", dest)
    print(f"report.html has {(dest / 'report.html').stat().st_size / 1e6:.2f} MB")
