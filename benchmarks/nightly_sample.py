"""The CPU time and memory of drawing a night's sample from a made-up manifest: python benchmarks/nightly_sample.py"""

import resource
import sys
import tempfile
import time

import pyarrow as pa

from agefm.infra.dest.manifest import Manifest
from agefm.infra.jobs.nightly.sample import ArchiveSample
from agefm.infra.storage import open_storage
from agefm.schemas.manifest import TABLES
from agefm_core.models.packs import PACKS

PHOTOS_IN_A_PART = 1000
ROLES = PACKS["standard"].roles


def table(name: str, **columns: list) -> pa.Table:
    rows, schema = len(columns["path"]), TABLES[name]
    return pa.table([columns.get(field.name) or pa.nulls(rows, field.type) for field in schema], schema=schema)


def main(photos: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        dest = open_storage(folder)
        for part in range(photos // PHOTOS_IN_A_PART):
            paths = [f"album {part}/IMG_{number}.jpg" for number in range(PHOTOS_IN_A_PART)]
            shared = {"path": paths, "status": ["protected"] * len(paths), "face": [0] * len(paths)}
            roles = {"recogniser": [*ROLES] * len(paths), "role": [*ROLES.values()] * len(paths)}
            scores = table("scores", path=[path for path in paths for _ in ROLES], **roles)
            tables = {"photos": table("photos", **shared), "faces": table("faces", **shared), "scores": scores}
            Manifest(dest).commit(str(part), [], [], lambda _, tables=tables: tables)
        started = time.process_time()
        sample = ArchiveSample(dest, 1000, 0, dict.fromkeys(ROLES, ""))
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{len(sample.photos):,} of {sample.population:,} photos: {seconds:.1f} core s, {peak} MB at the peak")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
