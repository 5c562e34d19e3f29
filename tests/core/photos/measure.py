"""Print the figures of docs/formats.md: python -m tests.core.photos.measure"""

import resource
import time

import cv2
import numpy as np
from PIL import Image

from agefm_core.photos.decode import decode
from agefm_core.photos.encode import encode
from agefm_core.samples import sample_path
from tests.core.photos.files import saved

FACE, AWAY = np.s_[64:192, 160:288], np.s_[224:]


def print_fidelity(portrait):
    random = np.random.default_rng(0)
    field = random.normal(0, 3, (48, 48, 1)) + random.normal(0, 1.5, (48, 48, 3))
    change = cv2.resize(field.astype(np.float32), (128, 128), interpolation=cv2.INTER_CUBIC)
    for format, quality in [("JPEG", 75), ("JPEG", 92), ("WEBP", 80), ("AVIF", 80), ("HEIF", 55), ("GIF", 0)]:
        photo = decode(data := saved(portrait, format, quality=quality))
        before = photo.rgb.astype(float)
        photo.add(FACE[0].start, FACE[1].start, change)
        copy = encode(photo).data
        wanted, got = (photo.rgb - before)[FACE], decode(copy).rgb - before
        kept, away = (got[FACE] * wanted).sum() / (wanted**2).sum(), np.sqrt((got[AWAY] ** 2).mean())
        print(f"{format} {quality}: kept {kept:.0%}, elsewhere {away:.1f} RMS, size {len(copy) / len(data):.1f} times")


def print_cost(portrait, size, format):
    data, start = saved(portrait.resize(size), format, quality=92), time.process_time()
    photo = decode(data)
    photo.add(0, 0, np.ones((1000, 1000, 3), np.float32))
    decode(encode(photo).data)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{format} {size}: {seconds:.2f} core-seconds, peak so far {peak:.2f} GiB")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    astronaut = Image.fromarray(np.asarray(Image.open(sample_path("astronaut"))))
    print_fidelity(astronaut)
    print_cost(astronaut, (4032, 3024), "JPEG")
    print_cost(astronaut, (12000, 8400), "JPEG")
