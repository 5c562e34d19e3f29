import pytest
import torch
from torch import nn

from agefm_core.errors import ModelError
from agefm_core.networks.checkpoint import read_state
from agefm_core.networks.generators import taef2
from agefm_core.networks.recognisers import dlib_resnet, edgeface, facenet


def test_a_network_loads_silently_frozen_and_folded(name, loader, path_of, recwarn, capfd):
    network = loader(path_of(name))
    assert not recwarn.list and capfd.readouterr() == ("", "")
    assert not any(layer.training or isinstance(layer, nn.BatchNorm2d) for layer in network.modules())
    assert {(weight.dtype, weight.requires_grad) for weight in network.parameters()} == {(torch.float32, False)}


@pytest.mark.parametrize("content", [None, b"", b"<html>Sign in to continue</html>"])
def test_a_missing_or_foreign_file_is_refused(loader, tmp_path, content):
    if content is not None:
        (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(ModelError, match=r"model\.pt cannot be loaded"):
        loader(tmp_path / "model.pt")


def test_a_truncated_file_is_refused(name, loader, path_of, tmp_path):
    short = tmp_path / path_of(name).name
    short.write_bytes(path_of(name).read_bytes()[:-100])
    with pytest.raises(ModelError):
        loader(short)


def test_dlibs_file_must_end_with_its_last_layer(path_of, tmp_path):
    (tmp_path / "long.dat").write_bytes(path_of("dlib").read_bytes() + b"0")
    with pytest.raises(ModelError, match="after the last layer"):
        dlib_resnet.load(tmp_path / "long.dat")


@pytest.mark.parametrize(("load", "other"), [(taef2.load_encoder, "decoder"), (edgeface.load_xs, "edgeface_xxs")])
def test_a_sibling_networks_file_is_refused(path_of, load, other):
    with pytest.raises(ModelError):
        load(path_of(other))


@pytest.mark.parametrize(
    ("key", "value"), [("19.bias", None), ("19.bias", torch.zeros(4)), ("20.bias", torch.zeros(3))]
)
def test_a_missing_misshapen_or_extra_entry_is_named(path_of, tmp_path, key, value):
    state = read_state(path_of("decoder")) | {key: value}
    torch.save({key: value for key, value in state.items() if value is not None}, tmp_path / "changed.pth")
    with pytest.raises(ModelError, match=key):
        taef2.load_decoder(tmp_path / "changed.pth")


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"0.weight": Touch()}, tmp_path / "model.pth")
    with pytest.raises(ModelError):
        taef2.load_encoder(tmp_path / "model.pth")
    assert not (tmp_path / "ran").exists()


def test_facenet_loads_in_the_makers_container(network, path_of, tmp_path):
    classifier = {"logits.weight": torch.zeros(10575, 512), "logits.bias": torch.zeros(10575)}
    torch.save(read_state(path_of("facenet")) | classifier, tmp_path / "facenet.pt")
    assert torch.equal(facenet.probe(facenet.load(tmp_path / "facenet.pt")), facenet.probe(network("facenet")))


@pytest.mark.parametrize(
    ("key", "factor"),
    [("conv2d_1a.conv.weight", -1), ("mixed_7a.branch0.0.conv.weight", 0), ("last_bn.bias", torch.nan)],
)
def test_facenet_with_other_weights_is_refused(path_of, tmp_path, key, factor):
    state = read_state(path_of("facenet"))
    torch.save(state | {key: state[key] * factor}, tmp_path / "facenet.pt")
    with pytest.raises(ModelError, match="does not compute"):
        facenet.load(tmp_path / "facenet.pt")
