"""Measures the face search: recall by size, roll and lighting, false detections, and time on one thread.

Usage: python benchmarks/detection.py DATA [--pack builtin] [--formats]
DATA holds wild/groups (dlib's example photos with their boxes), london/people and lfw/report.
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from agefm_core.arrays import Pixels
from agefm_core.faces import dlib_faces, yunet
from agefm_core.faces.candidate import Candidate
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.views import Points
from agefm_core.models import catalogue
from agefm_core.models.weights import locate
from agefm_core.samples import FACELESS, sample_path


@dataclass(frozen=True)
class Scene:
    rgb: Pixels
    centres: Points  # of the labelled boxes
    sizes: np.ndarray

    def with_faces_of(self, size: float) -> "Scene":
        zoom = size / float(np.median(self.sizes))
        rgb = cv2.resize(
            self.rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        )
        return Scene(np.asarray(rgb), self.centres * zoom, self.sizes * zoom)

    def turned(self, degrees: float) -> "Scene":
        rgb = np.array(Image.fromarray(self.rgb).rotate(degrees, Image.Resampling.BICUBIC, expand=True))
        centres = (self.centres - middle(self.rgb)) * np.exp(-1j * np.radians(degrees)) + middle(rgb)
        return Scene(rgb, centres, self.sizes)


def middle(rgb: Pixels) -> complex:
    return complex(rgb.shape[1], rgb.shape[0]) / 2


def read(path: Path) -> Pixels:
    return np.array(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))


def labelled_groups(data: Path) -> Iterator[Scene]:
    for labels in sorted((data / "wild/groups").glob("*.xml")):
        for image in ElementTree.parse(labels).iter("image"):
            boxes = [[int(box.attrib[key]) for key in ("left", "top", "width")] for box in image.iter("box")]
            left, top, size = np.array(boxes).T
            yield Scene(read(labels.parent / image.attrib["file"]), left + 1j * top + size * (0.5 + 0.5j), size)


def in_large_photos(scenes: Iterable[Scene], portrait: Pixels) -> Iterator[Scene]:
    """The scenes in rows on as few 12 MP photos as hold them, each with the upright portrait in a corner."""
    waiting = sorted(scenes, key=lambda scene: len(scene.rgb))
    while waiting:
        rgb = np.full((3000, 4000, 3), 110, np.uint8)
        rgb[: portrait.shape[0], : portrait.shape[1]] = portrait
        centres, sizes = [], []
        left, top, bottom = portrait.shape[1], 0, portrait.shape[0]
        while waiting:
            height, width = waiting[-1].rgb.shape[:2]
            if left + width > 4000:
                left, top = 0, bottom
            if top + height > 3000:
                break
            scene = waiting.pop()
            rgb[top : top + height, left : left + width] = scene.rgb
            centres.append(scene.centres + complex(left, top))
            sizes.append(scene.sizes)
            left, bottom = left + width, max(bottom, top + height)
        yield Scene(rgb, np.concatenate(centres), np.concatenate(sizes))


def count_found(finder: FaceFinder, scenes: Iterable[Scene]) -> tuple[int, int, int]:
    """Labelled faces found, labelled faces, and other detections. A detection counts for one label at most."""
    found = labelled = others = 0
    for scene in scenes:
        left = [Candidate.of(face) for face in finder.find(scene.rgb)]
        for centre, size in zip(scene.centres, scene.sizes, strict=True):
            near = [face for face in left if abs(face.centre - centre) < size / 2 and 0.5 < face.size / size < 2]
            if near:
                left.remove(min(near, key=lambda face: abs(face.centre - centre)))
                found += 1
        labelled += len(scene.sizes)
        others += len(left)
    return found, labelled, others


def print_recall(finder: FaceFinder, groups: list[Scene], portrait: Pixels) -> None:
    def row(name: str, scenes: Iterable[Scene]) -> None:
        print("{:44} {:3} of {}, {} unlabelled".format(name, *count_found(finder, scenes)), flush=True)

    row("as they are", groups)
    for size in (8, 12, 16, 24, 32, 64):
        row(f"faces of {size} px", (scene.with_faces_of(size) for scene in groups))
    for degrees in (22, 45, 90, 135, 180):
        row(f"turned by {degrees} degrees", (scene.turned(degrees) for scene in groups))
    row("a tenth of the brightness", (replace(scene, rgb=scene.rgb // 10) for scene in groups))
    row("black and white", (replace(scene, rgb=scene.rgb[..., [1, 1, 1]]) for scene in groups))
    for size, degrees in ((16, 0), (24, 0), (32, 0), (32, 22), (32, 45), (32, 90), (64, 45), (64, 90)):
        scenes = (scene.with_faces_of(size).turned(degrees) for scene in groups)
        row(f"12 MP beside a portrait, {size} px, {degrees} degrees", in_large_photos(scenes, portrait))


def print_faces_in(finder: FaceFinder, folder: Path) -> None:
    pillow_heif.register_heif_opener()
    empty = 0
    for path in sorted(folder.rglob("*.*")):
        try:
            faces = finder.find(read(path))
        except (OSError, SyntaxError, ValueError):  # not a photo, or one damaged on purpose
            continue
        empty += not faces
        if faces:
            print(
                path.relative_to(folder), *(f"{face.size:.0f} px at {face.confidence:.2f}" for face in faces), sep=", "
            )
    print(f"{empty} photos with no detection")


def print_time(finder: FaceFinder, name: str, photos: list[Pixels]) -> None:
    start = time.process_time()
    faces = [finder.find(rgb) for rgb in photos]
    between = time.process_time()
    for rgb, known in zip(photos, faces, strict=True):
        finder.find_again(rgb, known)
    find, again = (1000 * seconds / len(photos) for seconds in (between - start, time.process_time() - between))
    print(f"{name:44} find {find:.0f} ms, find_again {again:.0f} ms, {sum(map(len, faces))} faces in {len(photos)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pack", choices=["standard", "builtin"], default="standard")
    parser.add_argument("--formats", action="store_true", help="also list what is detected in DATA/formats")
    arguments = parser.parse_args()
    data = arguments.data
    groups = list(labelled_groups(data))
    if not groups:
        parser.error(f"{data / 'wild/groups'} has no labelled photos")
    cv2.setNumThreads(1)
    if arguments.pack == "standard":
        finder = yunet.load(locate(catalogue.YUNET), locate(catalogue.DLIB_5_POINTS))
    else:
        finder = dlib_faces.load(locate(catalogue.DLIB_5_POINTS), locate(catalogue.DLIB_68_POINTS))

    london = [read(path) for path in sorted(data.glob("london/people/*/neutral.jpg"))[:20]]
    print_recall(finder, groups, london[0])
    for path in (data / "wild/groups/dogs.jpg", *map(sample_path, FACELESS)):
        print(f"{path.name:44} {len(finder.find(read(path)))} detected")
    if arguments.formats:
        print_faces_in(finder, data / "formats")
    print_time(finder, "LFW, 250 px", [read(path) for path in sorted(data.glob("lfw/report/*/*"))[::15]])
    print_time(finder, "London, 675 px", london)
    for name, rgb in (("a group", groups[0].rgb), ("no face", read(sample_path("coffee")))):
        print_time(finder, f"{name}, enlarged to 12 MP", [np.asarray(cv2.resize(rgb, (4000, 3000)))])


if __name__ == "__main__":
    main()
