"""Which mistakes in preprocessing the trial on the sample faces sees. docs/models.md has the conclusion."""

from dataclasses import replace

import torch

from agefm_core.models.recogniser import load_recogniser
from agefm_core.models.sanity_check import gap
from agefm_core.models.specs import RECOGNISERS

NAMES = ("mobilefacenet", "facenet", "edgeface-xxs")
MISTAKES: dict[str, dict] = {
    "As the model expects": {},
    "Pixels from 0 to 255": {"mean": (0,) * 3, "std": (1 / 255,) * 3},
    "The mean taken off, with no division": {"mean": (0.5,) * 3, "std": (1 / 255,) * 3},
    "Divided by 255 twice": {"mean": (0,) * 3, "std": (255,) * 3},
    "Pixels from 0 to 1": {"mean": (0,) * 3, "std": (1,) * 3},
    "BGR": {"bgr": True},
    "The `ffhq` crop": {"alignment": "ffhq"},
}


def gap_with(name: str, mistake: dict) -> float:
    network, spec = load_recogniser(RECOGNISERS[name], "cpu").network, replace(RECOGNISERS[name], **mistake)
    return gap(spec, lambda images: network(torch.from_numpy(images).flip([1] if spec.bgr else [])).numpy())


if __name__ == "__main__":
    for title, mistake in MISTAKES.items():
        print(f"| {title} | {' | '.join(f'{gap_with(name, mistake):.2f}' for name in NAMES)} |")
