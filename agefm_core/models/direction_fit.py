"""InterFaceGAN (Shen, Gu, Tang and Zhou 2020): an attribute's direction is the normal of a linear SVM on codes."""

from typing import get_args

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.ffhq import ffhq_crop
from agefm_core.faces.geometry import crop, frame_of
from agefm_core.methods.method import Canvas
from agefm_core.models.directions import Direction, canvas_name
from agefm_core.models.generator import Generator
from agefm_core.models.specs import Protocol
from agefm_core.options import MethodName, Options
from agefm_core.pipeline.method_choice import plain_method_for

# The SVM's C, for codes of unit length. Far below 1 the normal becomes the difference of the means, which draws halos
# of hair; far above, the edit fades.
MARGIN_COST = 1


def latent_canvases() -> dict[str, tuple[Canvas, int]]:
    """Each crop that some method gives the generator, with the size to which it is reduced."""
    methods = (
        plain_method_for(Options(method=name), way) for name in get_args(MethodName) for way in get_args(Protocol)
    )
    return {canvas_name(m.canvas.alignment, m.latent.size): (m.canvas, m.latent.size) for m in methods if m.latent}


def codes_of(generator: Generator, photo: Pixels, face: Detection) -> Direction:
    """On each canvas, the codes of the face and of its mirror image, which keep an edit even on both sides."""
    if side := generator.spec.ffhq_size:
        head = ffhq_crop(photo, face, side)
        return {canvas_name("ffhq", side, generator.spec): generator.encode([head, head[:, ::-1]]).cpu().numpy()}
    codes = {}
    for name, (canvas, size) in latent_canvases().items():
        whole = crop(photo, frame_of(face, canvas.alignment), canvas.size)
        reduced = np.asarray(cv2.resize(whole, (size, size), interpolation=cv2.INTER_AREA), np.uint8)
        codes[name] = generator.encode([reduced, reduced[:, ::-1]]).cpu().numpy()
    return codes


def fit_direction(codes: Floats, has_it: NDArray[np.bool_]) -> Floats:
    """The step along the SVM's normal that leads from the mean of the codes without to the mean of those with."""
    rows = (codes - codes.mean(0)).reshape(len(codes), -1)
    kernel = (rows @ rows.T).astype(np.float64)
    svm = SVC(C=MARGIN_COST, kernel="precomputed", class_weight="balanced")
    svm.fit(kernel / kernel.diagonal().mean(), has_it)
    normal = svm.dual_coef_[0] @ rows[svm.support_]
    gap = rows[has_it].mean(0) - rows[~has_it].mean(0)
    return (normal * (normal @ gap) / (normal @ normal)).reshape(codes.shape[1:]).astype(np.float32)
