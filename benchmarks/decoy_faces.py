"""Finds and embeds the face of each decoy, and writes the table that agefm ships, so that no run has to.

    python -m benchmarks.decoy_faces PROFILES

PROFILES is a folder with photos of people in profile, all facing the same way, to be found by *profile*.jpg.
"""

import sys
from pathlib import Path

import numpy as np
import torch

from agefm_core.arrays import Floats
from agefm_core.evaluation.reader import Portrait, labelled_face, portrait_of
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.models.decoys import decoy_photos
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import Recogniser, load_recogniser
from agefm_core.models.specs import RECOGNISERS
from agefm_core.models.traits import appearance, fit_reader, skin_tone
from agefm_core.pipeline.look_alikes import DECOY_FACES, NEAREST
from agefm_core.pipeline.request import load_finder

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


def made_up_profiles(recogniser: Recogniser, portraits: list[Portrait]) -> Floats:
    """Embeddings of nobody, with the mean and the spread of these faces': as they are, and mirrored."""
    crops, sides = [recogniser.crop(*portrait) for portrait in portraits], []
    for real in (recogniser.embed([one[:, ::way] for one in crops]) for way in (1, -1)):
        mixes = torch.randn(NEAREST, len(real), generator=torch.Generator().manual_seed(0)) / len(real) ** 0.5
        made_up = real.mean(0) + mixes @ (real - real.mean(0))
        sides.append(torch.nn.functional.normalize(made_up) if recogniser.spec.metric == "cosine" else made_up)
    return torch.stack(sides).half().numpy()


def main() -> None:
    pack, rows, portraits = PACKS["standard"], [], []
    files = sorted(Path(sys.argv[1]).rglob("*profile*.jpg"))
    profiles = [one for file in files if (one := portrait_of(load_finder(pack), file.read_bytes()))]
    for name, rgb in decoy_photos(pack.decoy_sheets):
        if kind_of(name) in TRAITS and (face := labelled_face(load_finder(pack), rgb)):
            traits = (*TRAITS[kind_of(name)], skin_tone(crop(rgb, frame_of(face, "arcface"), 112)))
            rows.append((name, face.box, face.landmarks, face.corners, np.float32(traits)))
            portraits.append((rgb, face))
    columns = dict(zip(("name", "box", "landmarks", "corners", "traits"), zip(*rows, strict=True), strict=True))
    for name in pack.roles | PACKS["commercial"].roles:
        recogniser = load_recogniser(RECOGNISERS[name], "cpu")
        columns[name] = recogniser.embed([recogniser.crop(*portrait) for portrait in portraits]).half().numpy()
        columns[f"{name} profiles"] = made_up_profiles(recogniser, profiles)
    crops = [crop(rgb, frame_of(face, "arcface"), 112) for rgb, face in portraits]
    columns["reader"] = fit_reader(appearance(crops, "cpu"), torch.from_numpy(np.stack(columns["traits"]))).numpy()
    np.savez_compressed(DECOY_FACES, **columns)
    print(f"{len(rows)} decoys")


if __name__ == "__main__":
    main()
