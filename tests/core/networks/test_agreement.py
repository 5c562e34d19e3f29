"""Each network against an independent account of what it should compute."""

import cv2
import dlib
import numpy as np
import pytest
import timm
import torch
from torch.nn import functional as F

from agefm_core.networks.checkpoint import Checkpoint, read_state
from agefm_core.networks.generators import taef2
from agefm_core.networks.recognisers import dlib_resnet, edgeface
from tests.core.networks.seeded import fill  # noqa: F401


def test_the_twin_gives_dlibs_own_descriptor(network, path_of, face):
    means = dlib_resnet.DlibFile(path_of("dlib")).channel_means
    assert means == pytest.approx([122.782, 117.001, 104.298], abs=1e-4)
    values = (face(150) * 255).round()
    chip = values[0].permute(1, 2, 0).byte().contiguous().numpy()
    theirs = dlib.face_recognition_model_v1(str(path_of("dlib"))).compute_face_descriptor(chip)
    ours = network("dlib")((values - torch.tensor(means)[:, None, None]) / 256)
    np.testing.assert_allclose(ours[0], theirs, atol=1e-5)


def test_mobilefacenet_agrees_with_the_makers_onnx_export(network, model_dir, face):
    crop = (face(112) - 0.45) / 0.225
    export = cv2.dnn.readNet(str(model_dir / "MobileFaceNet.onnx"))
    export.setInput(crop.numpy())
    theirs = export.forward().reshape(1, -1)
    np.testing.assert_allclose(network("mobilefacenet")(crop), theirs, atol=1e-4 * np.abs(theirs).max())


@pytest.mark.parametrize("name", ["edgeface_xs", "edgeface_xxs"])
def test_edgeface_tells_people_apart(network, data_dir, name):
    people = sorted(folder for folder in (data_dir / "lfw/tune").iterdir() if folder.is_dir())[:6]
    photos = [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for one in people for path in sorted(one.iterdir())[:2]]
    crops = torch.from_numpy(np.stack([photo[60:188, 61:189] for photo in photos])).permute(0, 3, 1, 2) / 127.5 - 1
    embeddings = F.normalize(network(name)(F.interpolate(crops, size=112, mode="bilinear")))
    assert (embeddings[::2] @ embeddings[1::2].T).argmax(dim=1).tolist() == list(range(6))


@pytest.mark.parametrize(("name", "architecture"), [("xs", "edgenext_x_small"), ("xxs", "edgenext_xx_small")])
def test_edgeface_agrees_with_timms_edgenext(network, path_of, face, name, architecture):
    theirs, crop = timm.create_model(architecture, num_classes=512).eval(), face(112) * 2 - 1
    theirs.load_state_dict(edgeface.dequantised(read_state(path_of(f"edgeface_{name}"))))
    torch.testing.assert_close(network(f"edgeface_{name}")(crop), theirs(crop), atol=1e-4, rtol=1e-3)


def test_taef2_gives_a_face_back(network, face):
    latent = network("encoder")(face(128))
    assert latent.shape == (1, 32, 16, 16)
    assert -10 * F.mse_loss(network("decoder")(latent), face(128)).log10() > 26


def test_taef2s_transposed_convolution_is_upsampling_then_convolving():
    random = torch.Generator().manual_seed(0)
    kernel, x = torch.randn(64, 64, 3, 3, generator=random) / 24, torch.randn(2, 64, 5, 6, generator=random)
    double = Checkpoint({"7.weight": kernel}).build(lambda weights: taef2._double(weights, 7))
    torch.testing.assert_close(double(x), F.conv2d(F.interpolate(x, scale_factor=2), kernel, padding=1))
