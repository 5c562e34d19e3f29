"""Are tiny, blurred, cut and dark faces recognised, before and after protection?

    python -m benchmarks.poor_faces DATASET

Spoils each person's first photo, protects it, and compares both, brightened, with the person's second photo.
This is the evidence for the smallest face that is protected, and for the limit that an indistinct face is held to.
"""

import io
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.models.recogniser import load_recogniser
from agefm_core.models.specs import RECOGNISERS
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.experiment import Experiment, central_face
from agefm_core.pipeline.protector import Protector

PEOPLE = 30
HELD_OUT = "edgeface-xxs"


def shrunk(size: int, pixels: Pixels, face: Detection) -> Pixels:
    small = cv2.resize(pixels, None, fx=size / face.size, fy=size / face.size, interpolation=cv2.INTER_AREA)
    return np.pad(small, ((48, 48), (48, 48), (0, 0)), mode="edge")


def pixelated(size: int, pixels: Pixels, face: Detection) -> Pixels:
    small = cv2.resize(pixels, None, fx=size / face.size, fy=size / face.size, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC))


def blurred(pixels: Pixels, face: Detection) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), face.size / 20))


def cut_at_the_nose(pixels: Pixels, face: Detection) -> Pixels:
    return np.ascontiguousarray(pixels[:, : round(face.landmarks[2, 0] + face.size / 10)])


SPOILERS: dict[str, Callable[[Pixels, Detection], Pixels]] = {
    **{f"{size} px": partial(shrunk, size) for size in (8, 10, 14, 24)},
    "out of focus": blurred,
    "cut at the nose": cut_at_the_nose,
    "a tenth of the light": lambda pixels, face: pixels // 10,
}


def as_jpeg(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    return file.getvalue()


def main(dataset: Path) -> None:
    protector = Protector(Options(), experiment=Experiment(central_face_only=True))
    recogniser = load_recogniser(RECOGNISERS[HELD_OUT], protector.device)

    def face_in(data: bytes) -> tuple[Pixels, Detection] | None:
        photo = decode(data)
        brightened = np.asarray(cv2.convertScaleAbs(photo.rgb, alpha=255 / np.percentile(photo.rgb, 99.5)))
        faces = protector.finder.find(brightened)
        return (brightened, central_face(faces, photo.width, photo.height)) if faces else None

    def matches(face: tuple[Pixels, Detection] | None, other: tuple[Pixels, Detection]) -> bool:
        if not face:
            return False
        embeddings = recogniser.embed([recogniser.crop(*face), recogniser.crop(*other)])
        return float(recogniser.similarity(*embeddings)) > recogniser.spec.threshold()

    folders = sorted(dataset.iterdir())[:PEOPLE]
    pairs = ([face_in(path.read_bytes()) for path in sorted(folder.iterdir())[:2]] for folder in folders)
    people = [(first, second) for first, second in pairs if first and second]
    print(f"Of {len(people)} people; matches are those of {HELD_OUT} with the second photo\n")
    for size in (4, 5, 6, 8, 10):
        count = sum(matches((pixelated(size, *first), first[1]), other) for first, other in people)
        print(f"At {size} px, aligned by the full photo's landmarks: {count} match")
    print("\n| Face | Found | Matched before | Released | Of those, indistinct | Released and still matched |")
    print("|---|---|---|---|---|---|")
    for name, spoil in SPOILERS.items():
        files = [as_jpeg(spoil(*first)) for first, _ in people]
        results = protector.protect([(name, data) for data in files])
        released = [(result, other) for result, (_, other) in zip(results, people, strict=True) if result.data]
        counts = (
            sum(bool(result.faces) for result in results),
            sum(matches(face_in(data), other) for data, (_, other) in zip(files, people, strict=True)),
            len(released),
            sum(result.faces[0].status == "indistinct" for result, _ in released),
            sum(matches(face_in(result.data), other) for result, other in released if result.data),
        )
        print(f"| {name} |", " | ".join(map(str, counts)), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
