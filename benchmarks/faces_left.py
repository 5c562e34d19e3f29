"""Faces left: of the faces that a tracker could recognise, found or not, how many are published recognisable?

    python -m benchmarks.faces_left LFW [--people N] [--kind KIND]... [--protect]
    python -m benchmarks.faces_left LFW --time

Each person's first photo goes into a scene once for each kind. The tracker knows every face's true landmarks, raises
its contrast, and compares it with the person's second photo by the held-out recogniser.
"""

import argparse
import io
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image

from agefm_core.arrays import Pixels
from agefm_core.evaluation.reader import labelled_face
from agefm_core.faces.contrast import raised
from agefm_core.faces.detection import Box, box_of
from agefm_core.faces.views import to_points, to_xy
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import default_device, load_recogniser
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.protector import Protector
from agefm_core.pipeline.request import load_finder
from benchmarks.plain_detectors import plain_detectors
from benchmarks.scenes import KINDS, LFW_CENTRE, Head, background, read, room, scene

MEGAPIXELS = (1, 4, 12, 24, 48)
PACK = PACKS["standard"]


class Tracker:
    def __init__(self, photos: Sequence[Path]) -> None:
        self._judge = load_recogniser(PACK.recognisers["edgeface-xxs"], default_device())
        self._faces, self._owners = {}, {}
        for photo in photos:
            other = read(sorted(photo.parent.iterdir())[1])
            self._faces[photo], face = (labelled_face(load_finder(PACK), rgb) for rgb in (read(photo), other))
            self._owners[photo] = self._judge.embed([self._judge.crop(other, face)])[0]

    def recognises(self, rgb: Pixels, heads: Sequence[Head]) -> list[bool]:
        crops = []
        for head in heads:
            face = self._faces[head.photo]
            landmarks = to_xy(head.centre + head.step * (to_points(face.landmarks) - LFW_CENTRE))
            crops.append(raised(self._judge.crop(rgb, replace(face, landmarks=landmarks)), 70))
        owners = torch.stack([self._owners[head.photo] for head in heads])
        return (self._judge.similarity(self._judge.embed(crops), owners) > self._judge.spec.threshold()).tolist()


def as_jpeg(rgb: Pixels) -> bytes:
    Image.fromarray(rgb).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def scenes(photos: Sequence[Path], kinds: Sequence[str]) -> Iterator[tuple[bytes, list[Head]]]:
    """Ever larger ones, until every face has its place."""
    random = np.random.default_rng(0)
    for grey, at_edge in product((False, True), repeat=2):
        alike = [kind for kind in kinds if (KINDS[kind].grey, KINDS[kind].at_edge) == (grey, at_edge)]
        waiting, sizes = list(product(photos, alike)), cycle(MEGAPIXELS)
        while waiting:
            count = room(megapixels := next(sizes), at_edge)
            rgb, heads = scene(waiting[:count], megapixels, random)
            del waiting[:count]
            yield as_jpeg(rgb), heads


def shows(boxes: Iterable[Box], head: Head) -> bool:
    return any(
        abs(complex(left + right, top + bottom) / 2 - head.centre) < head.size / 2
        and 1 / 4 < (right - left) * (bottom - top) / head.size**2 < 4
        for left, top, right, bottom in boxes
    )


def print_faces(photos: Sequence[Path], kinds: Sequence[str], protects: bool) -> None:
    tracker, counts = Tracker(photos), defaultdict[str, Counter[str]](Counter)
    protector = Protector(Options(on_weak="keep")) if protects else None  # so that one weak face hides no others
    finders = {} if protects else {"agefm": load_finder(PACK).find, **plain_detectors(tiled=True)}
    for file, heads in scenes(photos, kinds):
        rgb = decode(file).rgb
        columns = {"Recognisable": (known := np.array(tracker.recognises(rgb, heads)))}
        for name, find in finders.items():
            boxes = list(map(box_of, find(rgb)))
            columns[f"{name}: found"] = found = np.array([shows(boxes, head) for head in heads])
            columns[f"{name}: missed, recognisable"] = known & ~found
        if protector:
            (result,) = protector.protect([("scene.jpg", file)])
            for status in ("protected", "softened", "weak"):
                boxes = [face.box for face in result.faces if face.status == status]
                columns[status] = np.array([shows(boxes, head) for head in heads])
            columns["Left"] = known & ~columns["weak"] & tracker.recognises(decode(result.data or file).rgb, heads)
        for (name, column), (row, head) in product(columns.items(), enumerate(heads)):
            counts[head.kind][name] += int(column[row])
    print(f"| Of {len(photos)} |", " | ".join(counts[kinds[0]]), "|")
    for kind in kinds:
        print(f"| {kind} |", " | ".join(map(str, counts[kind].values())), "|")


def print_time() -> None:
    """On the scenes' backgrounds, which are busier than most photos."""
    finders = {"agefm": load_finder(PACK).find, "CenterFace in one pass": plain_detectors(tiled=False)["CenterFace"]}
    finders |= {f"{name} in tiles": find for name, find in plain_detectors(tiled=True).items()}
    for height, width in ((864, 1152), (3000, 4000), (6000, 8000)):
        rgb = decode(as_jpeg(background(height, width, np.random.default_rng(1)))).rgb
        for name, find in finders.items():
            if rgb.size < 1e8 or "one pass" not in name:  # which would take over 10 GB
                start, faces = time.process_time(), find(rgb)
                seconds = time.process_time() - start
                print(f"{height * width / 1e6:.0f} MP, {name}: {seconds:.2f} core-seconds, {len(faces)} false faces")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("lfw", type=Path, help="a folder for each person, with two funnelled photos or more")
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument("--kind", action="append", choices=KINDS, metavar="KIND", help="a row's name; default: all")
    parser.add_argument("--protect", action="store_true", help="protect the scenes, in place of comparing detectors")
    parser.add_argument("--time", action="store_true", help="time the search alone")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    if arguments.time:
        print_time()
    else:
        photos = [min(folder.iterdir()) for folder in sorted(arguments.lfw.iterdir())[: arguments.people]]
        print_faces(photos, arguments.kind or list(KINDS), arguments.protect)


if __name__ == "__main__":
    main()
