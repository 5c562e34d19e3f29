"""Does a search among clean profiles still find the owner of a protected one?

    python -m benchmarks.profiles TURNED [PEOPLE]

Protects profile.jpg of the first PEOPLE folders, and searches everybody's profile-smiling.jpg with the held-out
recogniser. Both are aligned by a plain detector, as a tracker would align them.
"""

import sys
from pathlib import Path

import cv2
import torch

from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.protector import Protector
from benchmarks.plain_detectors import Find, plain_detectors


def main(turned: Path, people: int | None) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    protector, folders = Protector(Options()), sorted(turned.iterdir())
    judge = next(member.recogniser for member in protector.ensemble.members if member.role == "held_out")
    clean = {folder: (folder / "profile.jpg").read_bytes() for folder in folders[:people]}
    results = protector.protect([(folder.name, file) for folder, file in clean.items()])
    released = {folder: result.data for folder, result in zip(clean, results, strict=True) if result.data}
    faces = [face for result in results if result.data for face in result.faces]
    ssims = [face.ssim for face in faces if face.ssim is not None]
    print(f"Released {len(released)} of {len(clean)}, with {len(faces) - len(ssims)} faces softened")
    print(f"SSIM of the others: {sum(ssims) / len(ssims):.3f}")

    def embed(files: dict[Path, bytes], find: Find) -> tuple[list[Path], torch.Tensor]:
        photos = ((folder, decode(file).rgb) for folder, file in files.items())
        crops = {folder: judge.crop(rgb, faces[0]) for folder, rgb in photos if (faces := find(rgb))}
        return list(crops), judge.embed(list(crops.values()))

    for name, find in plain_detectors(tiled=False).items():
        owners, gallery = embed({folder: (folder / "profile-smiling.jpg").read_bytes() for folder in folders}, find)
        for label, files in (("clean", clean), ("protected", released)):
            who, probes = embed(files, find)
            hits = sum(owners[best] == one for one, best in zip(who, (probes @ gallery.T).argmax(1), strict=True))
            print(f"Aligned by {name}, {label}: {hits} of {len(who)} come first among {len(owners)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
