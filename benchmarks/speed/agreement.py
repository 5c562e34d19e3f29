"""Holds a GPU's results against the CPU's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from agefm_core.models import catalogue
from agefm_core.models.guard import guard_scores
from agefm_core.networks.onnx_detector import maps_by_torch, maps_of
from agefm_core.options import Options
from agefm_core.pipeline.protector import Protector
from benchmarks.scenes import read
from benchmarks.speed import seeded


def checks(device: str, photos: list[Path]) -> Iterator[tuple[str, float, float]]:
    """Each check's name, its figure and the most that passes. Without photos, on seeded weights."""
    if not photos:
        seeded.use_seeded_weights()
    attackers = [seeded.lenient_attacker(Options(), one) for one in (device, "cpu")]
    seeded.made_up_faces(attackers[0], 3)  # a graph that kept these inputs would fail below
    theirs, ours = (seeded.made_up_faces(one, 8) for one in attackers)
    for name in ours[0].original:
        gaps = [
            (a.original[name] - b.original[name]).norm() / b.original[name].norm()
            for a, b in zip(theirs, ours, strict=True)
        ]
        yield f"{name}'s embeddings, relative error", float(torch.stack(gaps).max()), 0.1
    for attacker, faces in zip(attackers, (theirs, ours), strict=True):
        attacker.parse(faces)
        attacker.attack(faces)
    sizes = [np.mean([face.edit.change.std() for face in faces if face.edit]) for faces in (theirs, ours)]
    yield "The size of the rule's change, relative error", abs(sizes[0] / sizes[1] - 1), 0.15
    if photos:
        yield from _on_photos(device, photos)


def _on_photos(device: str, photos: list[Path]) -> Iterator[tuple[str, float, float]]:
    view = np.pad(read(photos[0])[:384, :384], [(0, 384)] * 2 + [(0, 0)])[:384, :384]
    for file, bgr in ((catalogue.YUNET, True), (catalogue.CENTERFACE, False)):
        theirs, ours = (
            one[0].outputs[0] for one in (maps_by_torch(file, bgr, [view], device), maps_of(file, bgr, [view]))
        )
        yield f"The scores of {file.name}", float(abs(theirs - ours).max()), 0.02
    files = [(path.name, path.read_bytes()) for path in photos]
    gpu, cpu = (Protector(Options(), device=one) for one in (device, "cpu"))
    batch = gpu.align(files)
    crops = [face.look_crop for face in batch.faces]
    scores = [guard_scores(catalogue.GUARD, crops, one) for one in (device, "cpu")]
    yield "The guard's scores", float(abs(scores[0] - scores[1]).max()), 1
    for stage in (gpu.parse, gpu.mask, gpu.invert, gpu.attack):
        stage(batch)
    excess = []
    for state, result in zip(batch.photos, gpu.score(batch), strict=True):
        for face in state.edited if result.status == "protected" else ():
            for one in cpu.ensemble.surrogates:
                similarity = one.similarity(*one.embed([face.look_crop, state.saved_crops[face]]))
                excess.append(float(similarity) - face.limits[one.name].threshold)
    yield "The CPU's similarity over the threshold, for the faces that the GPU passed", max(excess), 0
