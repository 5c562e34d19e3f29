"""A generator that takes only FFHQ crops, under a method whose canvas is another crop."""

import numpy as np
import torch

from agefm_core.faces.ffhq import ffhq_crop
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.methods.age_plus import CANVAS
from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.face_state import FaceState
from agefm_core.models.packs import PACKS
from agefm_core.models.recogniser import to_tensor
from agefm_core.pipeline.request import target_face
from agefm_core.samples import sample_path

PHOTO = sample_path("astronaut").read_bytes()


def test_a_change_to_the_ffhq_crop_lands_on_the_same_part_of_the_face():
    photo, face = target_face(PACKS["builtin"], PHOTO)
    frame, head, cpu = frame_of(face, CANVAS.alignment), ffhq_crop(photo, face, 256), torch.device("cpu")
    canvas = crop(photo, frame, CANVAS.size)
    state = FaceState(face, frame, canvas, canvas, [], photo.shape[:2], 0, ffhq_crop=head, region=np.ones((128, 128)))
    batch = FaceBatch([state], cpu, "aligned", None, None, False)
    moved = batch.on_canvas(to_tensor([head], cpu))
    error = (moved - batch.image).abs().mean()
    assert error < 0.01
    assert all(error < (moved.roll(by, axis) - batch.image).abs().mean() for by in (-1, 1) for axis in (2, 3))


def test_the_ffhq_crop_is_filled_in_beyond_the_photo():
    photo, face = target_face(PACKS["builtin"], PHOTO)
    frame = frame_of(face, "ffhq")
    np.testing.assert_array_equal(ffhq_crop(photo, face, 256), crop(photo, frame, 256))
    cut = photo[:, :270].clip(40)
    black, filled = crop(cut, frame, 256), ffhq_crop(cut, face, 256)
    assert black.min() == 0 and filled.min() >= 40
    np.testing.assert_array_equal(filled[:, :170], black[:, :170])
