"""The standard pack's detector. YuNet sweeps eagerly, and CenterFace gives a second opinion on each close look."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces import centerface, yunet
from agefm_core.faces.candidate import Candidate, Detector, Sweep, distinct
from agefm_core.faces.contrast import locally_raised
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.views import TURNS, Pyramid

FAINT = 0.1  # the least confidence that earns a hint a glance, or counts for something in a close look
YUNET_SAY = 1 / 3  # its share of a face's confidence: it is the easier to fool
AGREEMENT = 0.07  # the mean distance, in face sizes, up to which two sets of landmarks agree
_SKIN = np.outer((1.25, 0.92, 0.75), (0.3, 0.59, 0.11))  # from RGB to its brightness in the colour of skin


def load(yunet_path: Path, centerface_path: Path, five_point_path: Path) -> FaceFinder:
    first, second = yunet.load(yunet_path), centerface.load(centerface_path)

    def hints(rgb: Pixels) -> list[Candidate]:
        return first(locally_raised(rgb), FAINT)

    def detect(rgb: Pixels) -> list[Candidate]:
        firsts, seconds = distinct(first(rgb, FAINT)), distinct(second(rgb, FAINT))
        return [
            _joined(next(filter(face.is_same_face, firsts), None), next(filter(face.is_same_face, seconds), None))
            for face in distinct([*firsts, *seconds])
        ]

    def tinted_hints(rgb: Pixels) -> list[Candidate]:
        return first(np.asarray(cv2.transform(locally_raised(rgb), _SKIN)), FAINT / 2)

    def sweeps(photo: Pyramid, found: object) -> Iterator[Sweep]:
        # YuNet leans on colour. Without any, it needs skin's tint and bears only half the tilt.
        look, turns, step = (tinted_hints, TURNS[1:], 1.5) if photo.is_monochrome else (hints, TURNS[2::2], 1.8)
        yield Sweep(look, TURNS[:1], step=2 / 3)  # enlarged, since it overlooks many lone faces of 14 px
        yield Sweep(look, turns, step)
        yield Sweep(lambda rgb: second(rgb, 2 * FAINT), TURNS[:1], step=4)  # for the large faces that it overlooks

    detector = Detector(
        detect,
        sweeps,
        reach=24,
        looks=((28, 96), (44, 128), (84, 128), (84, 192)),
        excused=2,  # a blurred face shows only when small, and a masked one only with its shoulders
        drop=0.055,
        hopeless=0.25,
        accept=0.52,
        confident=0.68,
        clear=0.82,
        certain=0.89,
    )
    return FaceFinder(detector, five_point_path)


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
