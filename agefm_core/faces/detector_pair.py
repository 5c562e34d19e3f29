"""The standard pack's detector. YuNet sweeps eagerly, and CenterFace gives a second opinion on each close look."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces import centerface, yunet
from agefm_core.faces.candidate import Candidate, Detector, Sweep, distinct
from agefm_core.faces.contrast import locally_raised
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.views import TURNS, Pyramid
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks.onnx_detector import load_session

FAINT = 0.1  # the least confidence that earns a hint a glance, or counts for something in a close look
YUNET_SAY = 1 / 3  # its share of a face's confidence: it is the easier to fool
AGREEMENT = 0.07  # the mean distance, in face sizes, up to which two sets of landmarks agree
_SKIN = np.outer((1.25, 0.92, 0.75), (0.3, 0.59, 0.11))  # from RGB to its brightness in the colour of skin


def _hints(views: Sequence[Pixels], least: float = FAINT) -> list[list[Candidate]]:
    return yunet.detect(list(map(locally_raised, views)), least)


def _tinted_hints(views: Sequence[Pixels]) -> list[list[Candidate]]:
    return yunet.detect([np.asarray(cv2.transform(locally_raised(rgb), _SKIN)) for rgb in views], FAINT / 2)


def _detect(views: Sequence[Pixels]) -> list[list[Candidate]]:
    return list(map(_paired, *(map(distinct, one.detect(views, FAINT)) for one in (yunet, centerface))))


def _paired(firsts: list[Candidate], seconds: list[Candidate]) -> list[Candidate]:
    return [
        _joined(next(filter(face.is_same_face, firsts), None), next(filter(face.is_same_face, seconds), None))
        for face in distinct([*firsts, *seconds])
    ]


def _sweeps(photo: Pyramid, found: object) -> Iterator[Sweep]:
    is_grey = photo.is_monochrome
    # Enlarged, since YuNet overlooks many lone faces of 14 px.
    yield Sweep(_tinted_hints if is_grey else _hints, TURNS[:1], step=2 / 3)
    if is_grey:  # it leans on colour. Without any, it needs skin's tint and bears only half the tilt.
        yield Sweep(_tinted_hints, TURNS[1:], step=1.5)
    else:
        yield Sweep(partial(_hints, least=FAINT / 2), TURNS[2::2], step=1.8)
    yield Sweep(partial(centerface.detect, least=2 * FAINT), TURNS[:1], step=4)  # for the large faces that it overlooks


def load(yunet_file: WeightFile, centerface_file: WeightFile, five_points: WeightFile) -> FaceFinder:
    for file in (yunet_file, centerface_file):
        load_session(file)
    detector = Detector(
        _detect,
        _sweeps,
        reach=24,
        looks=((28, 96), (44, 128), (84, 128), (84, 192)),
        excused=2,  # a blurred face shows only when small, and a masked one only with its shoulders
        drop=0.055,
        faint=FAINT,
        hopeless=0.25,
        accept=0.52,
        confident=0.68,
        clear=0.82,
        certain=0.89,
    )
    return FaceFinder(detector, locate(five_points))


def _joined(first: Candidate | None, second: Candidate | None) -> Candidate:
    """One face as both see it. Where they disagree, as on many profiles, CenterFace's landmarks lead."""
    if first is None or second is None:
        alone = first or second
        assert alone
        return replace(alone, confidence=alone.confidence * (YUNET_SAY if first else 1 - YUNET_SAY))
    confidence = YUNET_SAY * first.confidence + (1 - YUNET_SAY) * second.confidence
    if abs(first.landmarks - second.landmarks).mean() > AGREEMENT * second.size:
        first, second = second, first
    return replace(first, confidence=confidence, second_landmarks=second.landmarks)
