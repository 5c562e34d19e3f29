"""The rows that need only agefm_core. Each runs in fresh processes, so that none inherits a cache or a peak."""

import multiprocessing
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import cv2
import torch

from agefm_core.device.dispatch import here, route_to
from agefm_core.methods import paper
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import FaceState
from agefm_core.models.recogniser import default_device
from agefm_core.options import Options
from agefm_core.pipeline.attack import Attacker
from agefm_core.pipeline.protector import Protector
from agefm_core.process import WORKER_ENVIRONMENT
from benchmarks.speed import seeded
from benchmarks.speed.meter import Meter, Reading

CORES = len(os.sched_getaffinity(0))
_PHOTOS_AT_A_TIME = 64


@dataclass(frozen=True)
class Work:
    options: Options
    photos: Sequence[Path]  # with seeded weights only their number counts
    is_seeded: bool = False
    is_plain: bool = False  # the networks as they load: float32, PyTorch's usual layout, one process on all cores
    at_a_time: int = _PHOTOS_AT_A_TIME
    by_foolbox: bool = False


def measure(work: Work) -> Reading:
    """Without start-up. The product runs as the flow runs it on CPUs: one process on each core."""
    workers = 1 if work.is_plain or default_device() != "cpu" else min(CORES, len(work.photos))
    shares = [replace(work, photos=work.photos[worker::workers]) for worker in range(workers)]
    with patch.dict(os.environ, {} if work.is_plain else WORKER_ENVIRONMENT):
        return sum(_in_new_processes(_run, [(share, CORES // workers) for share in shares]), Reading())


def _in_new_processes(function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]) -> list[Any]:
    with ProcessPoolExecutor(len(calls), multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        return [future.result() for future in [pool.submit(function, *call) for call in calls]]


def _use_threads(count: int) -> None:
    torch.set_num_threads(count)
    cv2.setNumThreads(count)


def _run(work: Work, threads: int) -> Reading:
    _use_threads(threads)
    if work.is_plain:
        for module in ("recogniser", "generator"):
            patch(f"agefm_core.models.{module}.tuned", lambda network, device, *_, **__: network.to(device)).start()
    return _attack_made_up_faces(work) if work.is_seeded else _protect_photos(work)


def _attack(work: Work, attacker: Attacker, faces: Sequence[FaceState], meter: Meter) -> None:
    for stage in ("parse", "mask", "invert"):
        with meter.stage(stage):
            getattr(attacker, stage)(faces)
    with meter.stage("attack"):
        _foolbox_pgd(attacker, faces) if work.by_foolbox else attacker.attack(faces)


def _protect_photos(work: Work) -> Reading:
    protector = Protector(work.options)
    if protector.device != "cpu":
        protector.warm_up()
    meter, faces = Meter(protector.attacker), 0
    for at in range(0, len(work.photos), work.at_a_time):
        with meter.stage("align"):
            batch = protector.align([(path.name, path.read_bytes()) for path in work.photos[at : at + work.at_a_time]])
        _attack(work, protector.attacker, batch.faces, meter)
        faces += batch.face_count
        if not work.by_foolbox:
            with meter.stage("score"):
                protector.score(batch)
    return meter.read(faces)


def _attack_made_up_faces(work: Work) -> Reading:
    seeded.use_seeded_weights()
    attacker = seeded.lenient_attacker(work.options, default_device())
    step = 1 if work.at_a_time == 1 else len(work.photos)
    if default_device() != "cpu":  # the first passes choose kernels, and record graphs on a GPU
        _attack(work, attacker, seeded.made_up_faces(attacker, step), Meter(attacker))
    faces = seeded.made_up_faces(attacker, len(work.photos))
    meter = Meter(attacker)
    for at in range(0, len(faces), step):
        _attack(work, attacker, faces[at : at + step], meter)
    return meter.read(len(faces))


def _foolbox_pgd(attacker: Attacker, faces: Sequence[FaceState]) -> None:
    """The library's loop on all the faces at once, with the product's loss, crops, steps and budget."""
    import eagerpy
    import foolbox

    batch = FaceBatch(faces, attacker.ensemble.surrogates[0].device, "aligned", None, None, as_light=False)

    def gain(images: eagerpy.Tensor) -> eagerpy.Tensor:
        seen = ((one, one(batch.crop_for(one, images.raw))) for one in attacker.ensemble.surrogates)
        losses = (paper.EQUATION_1.loss(one, x, batch.originals[one.name], batch.targets[one.name]) for one, x in seen)
        return eagerpy.astensor(-sum(losses).sum())

    attack = foolbox.attacks.LinfPGD(abs_stepsize=paper.EPSILON_STEP, steps=paper.NOISE_STEPS, random_start=False)
    attack.get_loss_fn = lambda *_: gain
    model = foolbox.PyTorchModel(torch.nn.Identity().eval(), (0, 1), batch.device)
    attack.run(model, batch.image, torch.zeros(len(faces), dtype=torch.long), epsilon=paper.EPSILON)


class Cost(NamedTuple):
    seconds: float
    on_worker: float  # the part that a GPU would not take over
    faces: int


def core_seconds(files: Sequence[bytes]) -> Cost:
    """For a batch of photos on one thread: the middle of three runs."""
    with patch.dict(os.environ, WORKER_ENVIRONMENT):
        return _in_new_processes(_core_seconds, [(files,)])[0]


def _core_seconds(files: Sequence[bytes]) -> Cost:
    _use_threads(1)
    protector, costs, sent = Protector(Options(on_weak="keep"), device="cpu"), [], list[float]()

    def timed(*call: Any) -> Any:
        route_to(here)  # a call within a call is counted once
        started, results = time.process_time(), here(*call)
        sent.append(time.process_time() - started)
        route_to(timed)
        return results

    route_to(timed)
    for _ in range(3):
        sent.clear()
        started, results = time.process_time(), protector.protect([("photo.jpg", file) for file in files])
        seconds = time.process_time() - started
        costs.append(Cost(seconds, seconds - sum(sent), sum(len(result.faces) for result in results)))
    return sorted(costs)[1]
