"""How small a face can be and still be recognised: python -m benchmarks.small_faces DATASET

Shrinks one photo of each person until the face has a given size, aligns it by the landmarks of the full photo,
which is the best a tracker could do, and compares it with the person's second photo at full size.
"""

import sys
from pathlib import Path

import cv2
import torch

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import default_device, load_recogniser
from agefm_core.photos.decode import decode
from agefm_core.protector import central_face
from agefm_core.request import load_finder

SIZES = (6, 8, 10, 12, 14, 16, 20, 24)
PEOPLE = 100


def read_face(path: Path) -> tuple[Pixels, Detection]:
    photo = decode(path.read_bytes())
    return photo.rgb, central_face(load_finder(PACKS["standard"]).find(photo.rgb), photo.width, photo.height)


def shrunk(pixels: Pixels, face: Detection, size: int) -> Pixels:
    small = cv2.resize(pixels, None, fx=size / face.size, fy=size / face.size, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)


def main(dataset: Path) -> None:
    people = [
        [read_face(path) for path in sorted(folder.iterdir())[:2]] for folder in sorted(dataset.iterdir())[:PEOPLE]
    ]
    print(f"Owner match of {len(people)} people at 1% false accepts on faces of that size")
    print("| Face, px |", " | ".join(map(str, SIZES)), "|")
    strangers = ~torch.eye(len(people), dtype=torch.bool)
    for name in PACKS["standard"].roles:
        recogniser = load_recogniser(name, default_device())
        gallery = recogniser.embed([recogniser.crop(*second) for _, second in people])
        rates = []
        for size in SIZES:
            probes = recogniser.embed([recogniser.crop(shrunk(*first, size), first[1]) for first, _ in people])
            similarities = recogniser.similarity_matrix(probes, gallery).cpu()
            rates.append((similarities.diag() > similarities[strangers].quantile(0.99)).float().mean())
        print(f"| {name} |", " | ".join(f"{rate:.0%}" for rate in rates), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
