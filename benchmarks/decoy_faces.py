"""Finds the face of each decoy and writes the table that agefm ships, so that no run has to detect them."""

import numpy as np

from agefm_core.evaluation.reader import labelled_face
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.models.decoys import decoy_photos
from agefm_core.models.packs import PACKS
from agefm_core.pipeline.request import load_finder
from agefm_core.pipeline.targets import DECOY_FACES, skin_tone

# Each sheet's rows, model-labelled: child, female or male, in capitals if old. A dash leaves out a repeat.
KINDS = {
    "4x8": "FFfmfFfm MfmmfmMf --fmMmfF ffmM-mMm",
    "3x6": "f----F -m--fm f-mMfM",
    "age": "ccccccccccccc ccccccccccccc ccccccccccfff ffmfmmfffmfff mmmmmmmfmmmMm -MMMMMMmMMMMM",
    "ethnicity": "m-fmmfmmffmff mMMmMmmmMMmMM m-fmmmmMMmm-m mmmmmmmfMmmmm mFmmmMmmmmFmm mMmfmMfFmFfMm",
    "expression": "ffffmffffmm mfmffffffff fffffffffff mfffmfffmfm mfmmfmmmmmm",
    "hair-style": "mmmmmmmmmmm fmmffmfmmmf mmmmfmmm-mm fffffffffff ffmfffmmmmm",
    "age-x-ethnicity-1": " ".join(kind * 13 for kind in "cccffF"),
    "age-x-ethnicity-2": " ".join(kind * 13 for kind in "cccmmM"),
}
TRAITS = {"c": (3, 0, 0), "f": (0, 1, 0), "m": (0, -1, 0), "F": (0, 1, 1), "M": (0, -1, 1)}  # as they count


def kind_of(name: str) -> str:
    sheet, cell = name.removeprefix("sfhq-").rsplit("-r", 1)
    row, column = map(int, cell.split("c"))
    return KINDS[sheet].split()[row - 1].ljust(column, "-")[column - 1]


def main() -> None:
    pack, rows = PACKS["standard"], []
    for name, rgb in decoy_photos(pack.decoy_sheets):
        if kind_of(name) in TRAITS and (face := labelled_face(load_finder(pack), rgb)):
            traits = (*TRAITS[kind_of(name)], skin_tone(crop(rgb, frame_of(face, "arcface"), 112)))
            rows.append((name, face.box, face.landmarks, face.corners, np.float32(traits)))
    columns = zip(("name", "box", "landmarks", "corners", "traits"), zip(*rows, strict=True), strict=True)
    np.savez_compressed(DECOY_FACES, **dict(columns))
    print(f"{len(rows)} decoys")


if __name__ == "__main__":
    main()
