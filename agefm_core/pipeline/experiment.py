"""Departures from a protection run that only an evaluation makes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agefm_core.faces.detection import Detection
from agefm_core.models.specs import Protocol
from agefm_core.results import Role


@dataclass(frozen=True)
class Experiment:
    protocol: Protocol = "aligned"
    held_out: str | None = None  # leave-one-out: this recogniser has no influence
    central_face_only: bool = False

    def roles(self, roles: dict[str, Role]) -> dict[str, Role]:
        """When another recogniser is left out, the pack's own held-out one becomes a surrogate."""
        if self.held_out is None:
            return roles
        others: dict[str, Role] = {name: "surrogate" if role == "held_out" else role for name, role in roles.items()}
        return others | {self.held_out: "held_out"}


def central_face(faces: Sequence[Detection], width: int, height: int) -> Detection:
    """The face that a data set's label refers to."""
    return min(faces, key=lambda face: float(np.hypot(*(face.box[:2] + face.box[2:] - (width, height)))))
