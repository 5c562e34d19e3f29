import argparse
import time
from pathlib import Path

import torch

from agefm_core.models.recogniser import default_device
from agefm_core.networks.tuning import has_bfloat16
from agefm_core.options import Options
from benchmarks.speed.core import CORES, Work, large_photo_seconds, measure
from benchmarks.speed.meter import Reading, matrix_rate

STAGES = ("align", "parse", "mask", "invert", "attack", "score")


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
    parser.add_argument("--no-foolbox", action="store_true")
    asked = parser.parse_args()
    is_seeded = asked.photos is None
    photos = [Path()] * asked.count if is_seeded else sorted(asked.photos.rglob("*.jpg"))[: asked.count]
    if not photos:
        parser.error(f"{asked.photos} holds no .jpg file")
    table, ratios = Table(default_device()), {}

    def row(name: str, method: str, count: int, **how: bool | int) -> Reading:
        work = Work(Options(pack=asked.pack, method=method), photos[:count], is_seeded, **how)
        return table.add(name, measure(work), work.is_plain)

    baseline = row("Plain baseline", "age-ftm", max(1, asked.few // 4), is_plain=True, at_a_time=1)
    ratios["`age-ftm` against the baseline"] = row("`age-ftm`", "age-ftm", asked.few).rate / baseline.rate
    if not asked.no_foolbox:
        theirs = row("foolbox's PGD", "pgd", max(1, asked.few // 2), is_plain=True, by_foolbox=True)
        ours = row("`pgd`", "pgd", asked.few)
        ratios["`pgd` against foolbox's, attack stage"] = attack_rate(ours) / attack_rate(theirs)
    started = time.perf_counter()
    bare = row("`age-plus`, bare loop", "age-plus", asked.count)
    bare_seconds = time.perf_counter() - started
    ratios["`age-plus` against the baseline, bare loop"] = bare.rate / baseline.rate
    notes = [f"`age-plus`, attack stage: {attack_rate(bare):.3g} faces a second"]
    if not is_seeded:
        seconds, size = large_photo_seconds(photos[0])
        notes.append(f"A 12 MP JPEG of {size / 1e6:.1f} MB without its attack: {seconds:.2f} core-seconds")
    if not (is_seeded or asked.core_only):
        from benchmarks.speed import command

        flow = table.add("`agefm protect`", command.protect(photos))
        ratios["`agefm protect` against the baseline"] = flow.rate / baseline.rate
        notes += [
            f"The flow against the bare loop, both with start-up: {flow.seconds / bare_seconds - 1:+.1%}",
            f"`agefm --help`: {command.run('--help').seconds:.2f} s",
            f"One photo from a cold command: {command.protect(photos[:1]).seconds:.1f} s",
        ]
    print("", *(f"{name}: {ratio:.2f} times" for name, ratio in ratios.items()), *notes, sep="\n")


if __name__ == "__main__":
    main()
