"""Protects a few of SOURCE's photos at each strength, and works out from a sample how long all would take."""

import os
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, get_args

import psutil

from agefm.infra.executor.capacity import capacity
from agefm.infra.executor.progress import progress
from agefm.infra.jobs.downloads import fetch_missing
from agefm.infra.source.listing import Source, read_file
from agefm.schemas.settings import Settings
from agefm_core.errors import PhotoError, UsageError
from agefm_core.models.packs import Pack, files_for, pack_for
from agefm_core.options import Options, Strength
from agefm_core.photos.decode import decode
from agefm_core.photos.formats import format_from_name
from agefm_core.pipeline.align import SMALLEST_FOR_METHOD
from agefm_core.pipeline.protector import Protector
from agefm_core.pipeline.request import check_request, load_finder
from agefm_core.results import PhotoResult
from agefm_core.samples import PORTRAITS, sample_path
from agefm_core.threads import one_thread

START_SECONDS = 20  # for Prefect, Ray and the models; see docs/performance.md
_FEW_FACES = 6  # a crowd would take minutes at each strength


class Counted(NamedTuple):
    path: str
    faces: int  # without those so small that they are only softened, which costs little
    seconds: float  # to decode it and find them


class Estimate(NamedTuple):
    seconds: float
    error: float  # two standard errors of the sample; none if it is the whole of SOURCE


class Preview(NamedTuple):
    photos: int  # in SOURCE
    counted: list[Counted]
    originals: dict[str, bytes]  # of the photos shown
    results: dict[Strength, list[PhotoResult]]  # in their order
    cores: int
    estimates: dict[Strength, Estimate]


def preview(source: Source, settings: Settings, count: int, sample: int, shown: bool = False) -> Preview:
    """Shows `count` photos, and counts the faces in `sample`."""
    options = settings.options.model_copy(update={"on_weak": "keep"})  # so that a refused copy can be seen
    target = read_file(settings.target) if settings.target else None
    photos, paths = _draw(source, max(count, sample), options.seed)
    fetch_missing(files_for(options), announce=shown)
    check_request(options, target)
    with one_thread():
        load_finder(pack := pack_for(options))
        counted, results, spent = [], {}, {}
        with progress("Counting faces", len(paths), shown) as advance:
            for path in paths:
                counted.append(_count(source, path, pack))
                advance(1)
        with_faces = (photo for photo in counted if photo.faces)
        if not (chosen := sorted(with_faces, key=lambda photo: max(photo.faces, _FEW_FACES))[:count]):
            raise UsageError(f"No face to change was found in the {len(paths)} of {photos:,} photos that were tried.")
        originals = {photo.path: source.read(photo.path) for photo in chosen}
        Protector(options, target, "cpu").protect([("", sample_path(PORTRAITS[0]).read_bytes())])  # loads the models
        variants = list(_strengths(options, target))
        with progress("Protecting", len(variants) * len(chosen), shown) as advance:
            for variant in variants:
                protector, started = Protector(variant, target, "cpu"), time.process_time()
                results[variant.strength] = protector.protect(list(originals.items()))
                spent[variant.strength] = time.process_time() - started
                advance(len(chosen))
    size = capacity(
        [{"CPU": os.cpu_count() or 1, "memory": psutil.virtual_memory().available}], photos, settings.workers
    )
    cores = size.workers * size.threads
    estimates = {strength: estimate(photos, counted, chosen, seconds, cores) for strength, seconds in spent.items()}
    return Preview(photos, counted, originals, results, cores, estimates)


def estimate(photos: int, counted: Sequence[Counted], timed: Sequence[Counted], spent: float, cores: int) -> Estimate:
    """`spent` is the core-seconds that protecting the photos `timed` took."""
    a_face = max(0, spent - sum(photo.seconds for photo in timed)) / sum(photo.faces for photo in timed)
    costs = [photo.seconds + photo.faces * a_face for photo in counted]
    variance = statistics.variance(costs) * (1 / len(costs) - 1 / photos) if len(costs) > 1 else 0
    return Estimate(START_SECONDS + statistics.mean(costs) * photos / cores, 2 * variance**0.5 * photos / cores)


def _draw(source: Source, size: int, seed: int) -> tuple[int, list[str]]:
    """How many photos there are, and a random sample of them that does not depend on the listing's order."""
    entries = (entry for entry in filter(source.wants, source.entries()) if not entry.verdict)
    paths = sorted(entry.path for entry in entries if format_from_name(entry.path) or source.only)
    if not paths:
        raise UsageError(f"{source.uri} holds no photos.")
    return len(paths), random.Random(seed).sample(paths, min(size, len(paths)))


def _count(source: Source, path: str, pack: Pack) -> Counted:
    faces, started = 0, time.process_time()
    with suppress(PhotoError, FileNotFoundError, PermissionError):  # a run spends no more on such a file
        photo = decode(source.read(path), path)
        found = [] if photo.already_protected else load_finder(pack).find(photo.rgb)
        faces = sum(face.size >= SMALLEST_FOR_METHOD for face in found)
    return Counted(path, faces, time.process_time() - started)


def _strengths(options: Options, target: bytes | None) -> Iterator[Options]:
    for strength in get_args(Strength):
        variant = options.model_copy(update={"strength": strength})
        with suppress(UsageError):  # the papers' methods have one budget
            check_request(variant, target)
            yield variant
