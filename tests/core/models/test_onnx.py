import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from onnx import helper

from agefm_core.errors import ModelError, UsageError
from agefm_core.models.packs import pack_for
from agefm_core.models.recogniser import Recogniser, load_recogniser
from agefm_core.models.sanity_check import sample_inputs
from agefm_core.models.specs import RECOGNISERS
from agefm_core.models.weights import locate
from agefm_core.networks.recognisers import mobilefacenet
from agefm_core.options import Options
from agefm_core.pipeline.request import check_request

MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
TWIN = RECOGNISERS["mobilefacenet"]  # the same network, from its PyTorch file


@pytest.fixture(scope="module")
def file(model_dir):
    return model_dir / "MobileFaceNet.onnx"


def options_for(file, **changes):
    mine = {"role": "surrogate", "file": file, "channels": "rgb", "mean": MEAN, "std": STD} | changes
    return Options(pack="builtin", recognisers={"mine": mine}, thresholds={"mine": 0.25})


def recogniser_for(file, **changes):
    return load_recogniser(pack_for(options_for(file, **changes)).recognisers["mine"], "cpu")


def faces():
    inputs = sample_inputs(TWIN)[:, :2].reshape(4, 3, 112, 112)[:3]
    return (torch.from_numpy(inputs) * torch.tensor(STD)[:, None, None] + torch.tensor(MEAN)[:, None, None]) / 255


def behind(file, path, shape, *nodes, constants=()):
    """The model behind nodes that lead from an input "x" of this shape to "y"."""
    model = onnx.load(file)
    graph = model.graph
    (old,) = [one for one in graph.input if one.name not in {weight.name for weight in graph.initializer}]
    for node in graph.node:
        node.input[:] = ["y" if name == old.name else name for name in node.input]
    old.CopyFrom(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape))
    for node in reversed(nodes):
        graph.node.insert(0, node)
    graph.initializer.extend(onnx.numpy_helper.from_array(np.array(value), name) for name, value in constants)
    onnx.save(model, path)
    return path


@pytest.fixture(params=["as published", "bgr and channels last", "a batch of 1 inside", "a new opset"])
def recogniser(request, file, tmp_path):
    if request.param == "as published":
        return recogniser_for(file)
    if request.param == "a new opset":
        onnx.save(onnx.version_converter.convert_version(onnx.load(file), 22), tmp_path / "m.onnx")
        return recogniser_for(tmp_path / "m.onnx")
    if request.param == "a batch of 1 inside":
        reshape = helper.make_node("Reshape", ["x", "shape"], ["y"])
        shape = [("shape", [1, 3, 112, 112])]
        return recogniser_for(behind(file, tmp_path / "m.onnx", ["n", 3, 112, 112], reshape, constants=shape))
    nodes = (
        helper.make_node("Transpose", ["x"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node("Gather", ["planes", "order"], ["y"], axis=1),
    )
    path = behind(file, tmp_path / "m.onnx", [1, 112, 112, 3], *nodes, constants=[("order", [2, 1, 0])])
    return recogniser_for(path, channels="bgr", mean=MEAN[::-1], std=STD[::-1])


def test_the_runtime_the_copy_and_the_pytorch_file_agree_in_output_and_gradient(recogniser):
    twin = Recogniser(TWIN, "cpu")
    twin.network = mobilefacenet.load(locate(TWIN.weights))  # in float32
    images, towards = faces().requires_grad_(), torch.randn(3, 128, generator=torch.Generator().manual_seed(0))
    copied, expected = recogniser(images), twin(images)
    torch.testing.assert_close(recogniser(images.detach()), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(copied, expected, atol=1e-4, rtol=0)
    gradient, twins = (torch.autograd.grad(output, images, towards)[0] for output in (copied, expected))
    assert (gradient - twins).norm() < 0.01 * twins.norm()  # a ReLU at its kink may fall either way

    step = 0.003 * gradient / gradient.norm()
    with torch.no_grad():  # onnxruntime's own slope
        rise = ((recogniser(images + step) - recogniser(images - step)) * towards).sum()
    assert rise.item() == pytest.approx(2 * (gradient * step).sum().item(), rel=0.03)


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (127.5, 1), (0.5, 0.5), (0, 255 * 255)])
def test_pixels_of_the_wrong_scale_are_refused(file, mean, std):
    with pytest.raises(ModelError, match=r"mine cannot tell the sample faces apart .* check mean, std"):
        check_request(options_for(file, mean=mean, std=std))


def test_a_network_with_shuffled_weights_is_refused_in_any_role(file, tmp_path):
    model, random = onnx.load(file), np.random.default_rng(0)
    for weight in (one for one in model.graph.initializer if len(one.dims) == 4):
        shuffled = random.permutation(onnx.numpy_helper.to_array(weight))
        weight.CopyFrom(onnx.numpy_helper.from_array(shuffled, weight.name))
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(ModelError, match="cannot tell the sample faces apart"):
        recogniser_for(tmp_path / "m.onnx", role="held_out")


def test_a_model_that_cannot_be_converted_still_checks(file, tmp_path):
    shrink = helper.make_node("Shrink", ["x"], ["y"], lambd=0.0)
    recogniser = recogniser_for(behind(file, tmp_path / "m.onnx", [1, 3, 112, 112], shrink))
    torch.testing.assert_close(recogniser(faces()), recogniser_for(file)(faces()))
    with pytest.raises(ModelError, match=r'cannot be a surrogate.*Shrink.*"checker"'):
        recogniser.require_gradient()


def test_a_copy_that_computes_something_else_is_refused(file, tmp_path, monkeypatch):
    import onnx2torch

    convert = onnx2torch.convert
    monkeypatch.setattr(onnx2torch, "convert", lambda model: torch.nn.Sequential(torch.nn.Hardtanh(), convert(model)))
    with pytest.raises(ModelError, match="does not compute what onnxruntime does"):
        recogniser_for(shutil.copy(file, tmp_path)).require_gradient()


@pytest.mark.parametrize("length", [0, 7, 2_000_000])
def test_a_damaged_file_is_named(file, tmp_path, length):
    (tmp_path / "cut.onnx").write_bytes(file.read_bytes()[:length])
    with pytest.raises(ModelError, match=r"cut\.onnx (is damaged|cannot be loaded)"):
        check_request(options_for(tmp_path / "cut.onnx"))


def test_other_mistakes_are_named(file, tmp_path):
    onnx.save(onnx.load(file), tmp_path / "parts.onnx", save_as_external_data=True, location="parts.data")
    for options, message in [
        (options_for(file, size=160), "set size = 112"),
        (options_for(file, sha256="0" * 64), "SHA-256 is not 000"),
        (options_for(tmp_path / "absent.onnx"), r"absent\.onnx is missing"),
        (options_for(tmp_path), "is not a file"),
        (options_for(tmp_path / "parts.onnx"), "keeps its weights in another file"),
        (options_for(file).model_copy(update={"thresholds": {}}), "mine has no threshold yet"),
    ]:
        with pytest.raises(UsageError, match=message):
            check_request(options)


def test_a_request_is_checked_without_torch_and_with_telemetry_off(file):
    code = f"""if True:
        import os, sys
        from agefm_core.pipeline.request import Options, check_request
        check_request(Options(pack="builtin"))
        assert "onnxruntime" not in sys.modules and "onnx" not in sys.modules
        check_request(Options.model_validate_json({options_for(file).model_dump_json()!r}))
        assert "torch" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    """
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "0"})
