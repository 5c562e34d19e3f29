import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import torch

from agefm_core.models.recogniser import default_device
from agefm_core.networks.tuning import has_bfloat16
from agefm_core.options import Options
from benchmarks.speed.agreement import checks
from benchmarks.speed.core import CORES, Work, core_seconds, measure
from benchmarks.speed.meter import Reading, matrix_rate
from benchmarks.speed.photos import crowd, large_photo

STAGES = ("align", "parse", "mask", "invert", "attack", "score")
# With the pack's own two, the four surrogates on which the baseline is defined.
BASELINE_ENSEMBLE = {"facenet": "surrogate", "dlib": "surrogate"}


class Table:
    def __init__(self, device: str) -> None:
        self._plain_rate = matrix_rate(device, torch.float32)
        self._best_rate = (
            matrix_rate(device, torch.bfloat16) if has_bfloat16(torch.device(device)) else self._plain_rate
        )
        name = torch.cuda.get_device_name() if device == "cuda" else f"{CORES} cores"
        print(f"{name}: {self._plain_rate / 1e9:.0f} GFLOP/s in float32, {self._best_rate / 1e9:.0f} at best\n")
        columns = ("Work", "Faces", "Faces/s", *STAGES, "GFLOP a face", "Of the matrix rate", "Peak GB")
        print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")

    def add(self, name: str, reading: Reading, is_plain: bool = False) -> Reading:
        stages = (f"{1000 * reading.stages[stage] / reading.faces:.0f}" for stage in STAGES)
        share = reading.operations / reading.seconds / (self._plain_rate if is_plain else self._best_rate)
        counts = (f"{reading.operations / reading.faces / 1e9:.0f}", f"{share:.0%}") if share else ("", "")
        cells = (name, str(reading.faces), f"{reading.rate:.3g}", *stages, *counts, f"{reading.peak_bytes / 1e9:.1f}")
        print("| " + " | ".join(cells) + " |", flush=True)
        return reading


def attack_rate(reading: Reading) -> float:
    return reading.rate * reading.stages.total() / reading.stages["attack"]


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed", description="Stage times are in ms a face and process."
    )
    parser.add_argument("photos", nargs="?", type=Path, help="a folder of JPEGs; without it, seeded weights are timed")
    parser.add_argument("--count", type=int, default=500, help="photos for the default method")
    parser.add_argument(
        "--few", type=int, default=32, help="photos for the paper's methods; a quarter for the baseline"
    )
    parser.add_argument("--pack", choices=("standard", "paper"), default="standard")
    parser.add_argument("--core-only", action="store_true", help="leave out the rows that need Prefect and Ray")
    parser.add_argument("--paper-methods", action="store_true", help="add `age-ftm`, and `pgd` beside foolbox's")
    asked, device = parser.parse_args(), default_device()
    is_seeded = asked.photos is None
    photos = [Path()] * asked.count if is_seeded else sorted(asked.photos.rglob("*.jpg"))[: asked.count]
    if not photos:
        parser.error(f"{asked.photos} holds no .jpg file")
    table, ratios = Table(device), {}

    def row(name: str, method: str, count: int, **how: bool | int) -> Reading:
        ensemble = BASELINE_ENSEMBLE if method != "age-plus" and asked.pack == "standard" else {}
        work = Work(Options(pack=asked.pack, method=method, recognisers=ensemble), photos[:count], is_seeded, **how)
        return table.add(name, measure(work), work.is_plain)

    baseline = row("Plain baseline", "age-ftm", max(1, asked.few // 4), is_plain=True, at_a_time=1)
    if asked.paper_methods:
        ratios["`age-ftm` against the baseline"] = row("`age-ftm`", "age-ftm", asked.few).rate / baseline.rate
        theirs = row("foolbox's PGD", "pgd", max(1, asked.few // 2), is_plain=True, by_foolbox=True)
        ours = row("`pgd`", "pgd", asked.few)
        ratios["`pgd` against foolbox's, attack stage"] = attack_rate(ours) / attack_rate(theirs)
    bare = row("`age-plus`, bare loop", "age-plus", asked.count, at_a_time=64 if device == "cpu" else 512)
    ratios["`age-plus` against the baseline, bare loop"] = bare.rate / baseline.rate
    notes = [f"`age-plus`, attack stage: {attack_rate(bare):.3g} faces a second"]
    notes += [] if is_seeded else cpu_costs(photos)
    if not (is_seeded or asked.core_only):
        from benchmarks.speed import command

        files = [path.read_bytes() for path in photos]
        flow = table.add("`agefm protect`", command.protect(files))
        ratios["`agefm protect` against the baseline"] = flow.rate / baseline.rate
        large = [large_photo(photos[at::3], at) for at in range(min(len(photos), 8))] * (
            max(1, CORES // 2) if device == "cpu" else 128
        )
        notes += [
            f"`agefm protect`: {len(files) / flow.seconds:.3g} portraits a second, with start-up",
            f"`agefm protect`: {len(large) / command.protect(large).seconds:.3g} photos of 12 MP a second, likewise",
            f"One photo from a cold command: {median(command.protect([one]).seconds for one in files[:5]):.1f} s",
            f"A warm `protect_image`: {command.warm_call(photos):.2f} s",
            f"`agefm --help`: {command.run('--help').seconds:.2f} s",
        ]
    print("", *(f"{name}: {ratio:.2f} times" for name, ratio in ratios.items()), *notes, sep="\n")
    if device != "cpu":
        print_agreement(device, [] if is_seeded else photos[:32])


def cpu_costs(photos: list[Path]) -> Iterator[str]:
    portraits = [path.read_bytes() for path in photos[:64]]
    for name, files in (
        (f"{len(portraits)} portraits", portraits),
        ("A 12 MP JPEG", [large_photo(photos[::3])]),
        ("A crowd", [crowd(photos[::3])]),
    ):
        seconds, on_worker, faces = core_seconds(files)
        yield f"{name} with {faces} faces: {seconds:.2f} core-seconds, of which a GPU would leave {on_worker:.2f}"


def print_agreement(device: str, photos: list[Path]) -> None:
    figures = list(checks(device, photos))
    print("", *(f"{name}: {figure:.3f}, where the most is {most}" for name, figure, most in figures), sep="\n")
    if not all(figure <= most for _, figure, most in figures):
        sys.exit("The GPU and the CPU disagree.")


if __name__ == "__main__":
    main()
