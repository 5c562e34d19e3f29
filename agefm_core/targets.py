"""Whom each face is steered towards: the user's target, a synthetic decoy, or nobody."""

from agefm_core.methods.subject import Subject, Target
from agefm_core.models.decoys import decoy_photos
from agefm_core.models.packs import Pack
from agefm_core.panel import Panel
from agefm_core.request import load_finder, target_face


class Targets:
    def __init__(self, pack: Pack, panel: Panel, target: bytes | None) -> None:
        if target is not None:
            faces = {"target": target_face(pack, target)}
        else:
            find = load_finder(pack).find
            faces = {name: (pixels, find(pixels)[0]) for name, pixels in decoy_photos(pack.decoy_sheets)}
        embeddings = panel.embed([panel.crops(*face) for face in faces.values()])
        self.candidates = list(map(Target, faces, embeddings))

    def choose(self, subject: Subject) -> Target | None:
        return self.candidates[subject.seed % len(self.candidates)] if self.candidates else None
