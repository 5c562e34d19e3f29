"""Trains or measures the guard. Each folder of COPIES holds agefm's copies of some of PHOTOS, under the same names.

python -m benchmarks.guard measure PHOTOS [COPIES ...]
python -m benchmarks.guard train PHOTOS COPIES [COPIES ...] --out FILE
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from sklearn.linear_model import LogisticRegression

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import Portrait, portrait_of
from agefm_core.evaluation.treatments import half_size, jpeg
from agefm_core.faces.geometry import ARCFACE_SIZE, crop, frame_of
from agefm_core.models import catalogue
from agefm_core.models.guard import Guard, guard_scores
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import default_device, to_tensor
from agefm_core.models.weights import locate
from agefm_core.networks import guard
from agefm_core.networks.checkpoint import halved
from agefm_core.pipeline.request import load_finder
from agefm_core.training.guard_trainer import head_of, train_guard

FINDER = load_finder(PACKS["standard"])
FALSE_ALARMS = 0.005


def portraits_in(folder: Path) -> dict[Path, Portrait]:
    found = {file.relative_to(folder): portrait_of(FINDER, file.read_bytes()) for file in sorted(folder.rglob("*.jpg"))}
    return {name: portrait for name, portrait in found.items() if portrait}


def crop_of(portrait: Portrait) -> Pixels:
    return crop(portrait.rgb, frame_of(portrait.face, "arcface"), ARCFACE_SIZE)


def measure(folders: list[Path]) -> None:
    scores = partial(guard_scores, catalogue.GUARD, device=default_device())
    print("| Folder | Faces | Held back as they are | At half size and JPEG 75 |\n|---|---|---|---|")
    for folder in folders:
        portraits = list(portraits_in(folder).values())
        shared = (jpeg(half_size(one), 75) for one in portraits)
        small = [Portrait(rgb, FINDER.find_again(rgb, [face])[0][0] or face) for rgb, face in shared]
        counts = (int((scores(list(map(crop_of, each))) > 0).sum()) for each in (portraits, small))
        print(f"| {folder} | {len(portraits)} | {' | '.join(map(str, counts))} |", flush=True)


def train(photos: Path, copies: list[Path], out: Path, steps: int, start: Path | None) -> None:
    """Every fifth photo is kept from the network, and sets the weights of the signs."""
    clean, *changed = ({name: head_of(one) for name, one in portraits_in(at).items()} for at in (photos, *copies))
    apart = set(list(clean)[::5])
    taught = {name: head for name, head in clean.items() if name not in apart}
    network = guard.load(start or locate(catalogue.GUARD), locate(catalogue.MOBILEFACENET)).to(default_device())
    pairs = [(taught[name], head) for heads in changed for name, head in heads.items() if name in taught]
    train_guard(network, pairs, list(taught.values()), steps)
    safetensors.torch.save_file(halved(network), out)
    kept = [(heads is not clean, crop_of(heads[name])) for heads in (clean, *changed) for name in apart & heads.keys()]
    is_changed = np.array([label for label, _ in kept])
    batches = to_tensor([pixels for _, pixels in kept], torch.device(default_device())).split(8)
    signs = torch.cat(list(map(Guard(network, default_device()).signs, batches))).cpu().numpy()
    weights = LogisticRegression(C=1000).fit(signs, is_changed).coef_[0]
    offset = -np.quantile(signs[~is_changed] @ weights, 1 - FALSE_ALARMS)
    print(f"WEIGHTS, OFFSET = {tuple(weights.round(2).tolist())}, {offset:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=("measure", "train"))
    parser.add_argument("photos", type=Path)
    parser.add_argument("copies", type=Path, nargs="*")
    parser.add_argument("--out", type=Path, default=Path(catalogue.GUARD.name))
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--start", type=Path, help="weights to go on from, in place of the shipped ones")
    args = parser.parse_args()
    if args.job == "measure":
        measure([args.photos, *args.copies])
    else:
        train(args.photos, args.copies, args.out, args.steps, args.start)


if __name__ == "__main__":
    main()
