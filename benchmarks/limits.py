"""Memory and time at the limits, under a cap on memory: python -m benchmarks.limits

One batch of 100 MP photos goes through every stage, as a shard does in a worker. Then come a crowd past the limit and
a file that declares 400 MP.
"""

import io
import resource
import time

import numpy as np
from PIL import Image

from agefm_core.options import Options
from agefm_core.pipeline.protector import Protector
from agefm_core.samples import sample_path

HUGE_PHOTOS = 4
MEMORY_CAP = 6 << 30


def saved(image: Image.Image, format: str) -> bytes:
    file = io.BytesIO()
    image.save(file, format)
    return file.getvalue()


def huge_photo(face_at: int) -> bytes:
    photo = Image.open(sample_path("coffee")).convert("RGB").resize((12240, 8170))
    photo.paste(Image.open(sample_path("astronaut")).resize((4000, 4000)), (face_at, 2000))
    return saved(photo, "JPEG")


def crowd(rows: int, columns: int) -> bytes:
    head = Image.open(sample_path("astronaut")).convert("RGB").resize((80, 80), box=(135, 30, 315, 210))
    return saved(Image.fromarray(np.tile(np.asarray(head), (rows, columns, 1))), "JPEG")


def main() -> None:
    cases = {
        f"{HUGE_PHOTOS} photos of 100 MP": [huge_photo(1000 * index) for index in range(HUGE_PHOTOS)],
        "600 faces": [crowd(20, 30)],
        "400 MP": [saved(Image.new("1", (20000, 20000)), "PNG")],
    }
    protector = Protector(Options())
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    for name, files in cases.items():
        started = time.process_time()
        results = protector.protect([(name, data) for data in files])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        outcomes = sorted({result.cause or result.status for result in results})
        print(f"{name}: {', '.join(outcomes)}; {time.process_time() - started:.2f} core-seconds; peak {peak:.1f} GiB")


if __name__ == "__main__":
    main()
