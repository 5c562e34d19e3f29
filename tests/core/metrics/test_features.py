import hashlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from pytorch_fid import inception
from skimage import data

from agefm_core.device import batched
from agefm_core.errors import ModelError
from agefm_core.metrics.features import FEATURE_FILES, features_of
from agefm_core.models.weights import locate

IMAGES = np.stack([data.astronaut()[:224, 112:336], data.chelsea()[:224, 112:336]])


@pytest.fixture
def empty_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("AGEFM_MODEL_DIR", str(tmp_path))
    monkeypatch.setenv("AGEFM_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(batched, "_runners", {})
    monkeypatch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: pytest.fail("tried to download"))
    return tmp_path


@pytest.mark.parametrize("name", FEATURE_FILES)
def test_missing_or_wrong_weights_are_an_error(empty_folders, name):
    with pytest.raises(ModelError, match="is missing"):
        features_of(name, IMAGES, "cpu")
    (empty_folders / FEATURE_FILES[name].name).write_bytes(b"other weights")
    with pytest.raises(ModelError, match="SHA-256"):
        features_of(name, IMAGES, "cpu")


def test_inception_features_are_pytorch_fids_given_the_same_seeded_weights(empty_folders, monkeypatch):
    path = empty_folders / FEATURE_FILES["inception"].name

    def seed_and_save(network, _):
        torch.manual_seed(0)
        for weight in network.parameters():
            if weight.ndim == 4:
                torch.nn.init.kaiming_normal_(weight)
        # The published file is older than PyTorch's batch counters.
        torch.save({key: value for key, value in network.state_dict().items() if "num_batches" not in key}, path)

    with monkeypatch.context() as patch:
        patch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(inception.torchvision.models.Inception3, "load_state_dict", seed_and_save)
        theirs = inception.InceptionV3().eval()(torch.from_numpy(IMAGES).permute(0, 3, 1, 2) / 255)[0].flatten(1)
    seeded = replace(FEATURE_FILES["inception"], sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setitem(FEATURE_FILES, "inception", seeded)

    assert (theirs[0] - theirs[1]).abs().max() > 1e-2 * theirs.max()
    np.testing.assert_allclose(features_of("inception", IMAGES, "cpu"), theirs, atol=1e-4 * theirs.max().item())


def test_dinov2_features_are_those_of_the_makers_implementation():
    try:
        locate(FEATURE_FILES["dinov2"])
    except ModelError as error:
        pytest.skip(str(error))
    assert features_of("dinov2", IMAGES[:1, :100, :80], "cpu").shape == (1, 384)
    # Every 64th value of the pooled output of transformers' Dinov2Model.
    recorded = [[0.4159, -1.9277, -0.0826, -0.759, 0.4549, -1.7707], [0.329, 2.1195, -2.6352, 5.6826, -1.2252, 2.7626]]
    np.testing.assert_allclose(features_of("dinov2", IMAGES, "cpu")[:, ::64], recorded, atol=1e-3)
