"""The device file is a stand-in, and no machine has the GPU that torch is asked for."""

import pytest
import torch

from agefm_core import gpu
from agefm_core.models.recogniser import default_device


@pytest.fixture(autouse=True)
def unusable_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(gpu, "GPU", "cuda:99")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    default_device.cache_clear(), gpu.gpu_fault.cache_clear()
    yield
    default_device.cache_clear(), gpu.gpu_fault.cache_clear()


@pytest.mark.parametrize(
    ("file", "is_available", "is_hidden", "warnings"),
    [
        ("nvidia0", False, False, 1),
        ("dxg", True, False, 1),
        ("nvidia0", False, True, 0),
        ("nvidiactl", False, False, 0),
    ],
    ids=["no driver", "no kernels", "hidden on purpose", "no card"],
)
def test_an_unusable_gpu_is_reported_once(tmp_path, monkeypatch, caplog, file, is_available, is_hidden, warnings):
    (tmp_path / file).touch()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    if is_hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert [default_device(), default_device()] == ["cpu", "cpu"]
    assert ["cannot use the GPU" in message for message in caplog.messages] == [True] * warnings
