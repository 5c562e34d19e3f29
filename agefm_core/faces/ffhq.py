"""The FFHQ crop as StyleGAN's encoders know it: where it leaves the photo, it is a blurred mirror image, not black."""

import cv2
import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop, frame_of, side_of, square_to_pixels

_BLUR, _BLURRED_FROM, _FADED_FROM = 0.02, 0.1, 0.3  # as shares of the crop's side


def ffhq_crop(photo: Pixels, face: Detection, size: int) -> Pixels:
    frame = frame_of(face, "ffhq")
    to_photo = frame @ np.linalg.inv(square_to_pixels(size))
    places = np.stack([*np.meshgrid(np.arange(size), np.arange(size)), np.ones((size, size))], -1) @ to_photo[:2].T
    # The plain crop is darkened within a pixel or two of the photo's edge.
    rim = 2 * max(1, side_of(frame) / size)
    beyond = np.maximum(rim - places, places - np.array(photo.shape[1::-1]) + 1 + rim).max(-1, keepdims=True)
    plain = crop(photo, frame, size)
    if beyond.max() <= 0:
        return plain
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    mirrored = cv2.warpAffine(photo, to_photo[:2], (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT_101)
    image, share = np.where(beyond > 0, mirrored, plain).astype(np.float32), beyond / side_of(frame)
    image += (cv2.GaussianBlur(image, (0, 0), _BLUR * size) - image) * (share / _BLURRED_FROM).clip(0, 1)
    image += (np.median(image, axis=(0, 1)) - image) * (share / _FADED_FROM).clip(0, 1)
    return image.round().astype(np.uint8)
