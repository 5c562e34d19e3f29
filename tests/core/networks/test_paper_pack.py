"""The paper's networks with seeded weights, which prove a layout and a path through the product, never protection."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from agefm_core.errors import ModelError
from agefm_core.methods import paper
from agefm_core.models import generator, recogniser
from agefm_core.models.packs import PACKS
from agefm_core.models.specs import GENERATORS
from agefm_core.networks import bisenet
from agefm_core.networks.generators import hfgi
from agefm_core.networks.recognisers import facenet, ir_resnet, mobileface
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.experiment import Experiment
from agefm_core.pipeline.load_check import check_loading
from agefm_core.pipeline.protector import Protector
from agefm_core.samples import sample_path
from tests.core.networks.seeded import FILES, Parity, write_checkpoints

RECOGNISERS = {
    "irse50": (ir_resnet.load_irse50, None),
    "ir152": (ir_resnet.load_ir152, "output_layer.3"),  # that layer has the batch norm after it folded in
    "mobileface": (mobileface.load, None),
    "facenet": (facenet.load_any, None),
}


@pytest.fixture(scope="module")
def folder(parity_dir, model_dir, tmp_path_factory):
    """The model folder of a user who has every file."""
    folder = tmp_path_factory.mktemp("paper")
    write_checkpoints(parity_dir, folder)
    for file in model_dir.iterdir():
        (folder / file.name).symlink_to(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AGEFM_MODEL_DIR", str(folder))
        yield folder
    for loader in (generator.load_generator, recogniser.load_recogniser, recogniser.load_network):
        loader.cache_clear()
    shutil.rmtree(folder)  # 2 GB


@pytest.mark.parametrize("name", RECOGNISERS)
def test_a_recogniser_reproduces_the_parity_vectors(parity_dir, folder, name):
    (load, folded), parity = RECOGNISERS[name], Parity(parity_dir, name)
    network = load(folder / FILES[name].name)
    with parity.watching(network):
        output = network(parity.inputs["image"])
    parity.actual |= {"last_bn": output, "embedding": output if name == "ir152" else F.normalize(output)}
    parity.check(without=[folded])


def test_bisenet_reproduces_the_parity_vectors(parity_dir, folder):
    parity, network = Parity(parity_dir, "bisenet"), bisenet.load(folder / FILES["bisenet"].name)
    with (
        parity.watching(network),
        parity.watching(network, "cp."),
        parity.watching(network, "cp.resnet."),
    ):
        network.conv_out.register_forward_pre_hook(lambda _, inputs: parity.actual.update(ffm=inputs[0]))
        parity.actual["logits"] = network(parity.inputs["image"])
    parity.check(without=["logits16", "logits32"])  # heads for training only


def test_hfgi_reproduces_the_parity_vectors(parity_dir, folder):
    parity, network = Parity(parity_dir, "hfgi"), generator.load_generator(GENERATORS["hfgi"], "cpu").network
    given, actual = parity.inputs, parity.actual
    with parity.watching(network):
        actual["code"] = code = network.encode(given["image"])
    actual["edit.code"] = code + given["strength"] * given["direction"]
    seen = {}
    hooks = [
        network.decoder.register_forward_hook(lambda _, __, out: seen.update(image=out)),
        network.grid_align.register_forward_hook(lambda _, pair, out: seen.update(reduced=pair[0][:, 3:], aligned=out)),
        network.residue.register_forward_hook(lambda _, __, out: seen.update(scale=out[0], shift=out[1])),
    ]
    with parity.watching(network, "first."):
        actual["residual"] = network.residual(given["image"], code)
    actual |= {"first.image": seen["image"], "first.reduced": hfgi.reduced(seen["image"])}
    for stage, its_code in (("inversion", code), ("edit", actual["edit.code"])):
        with parity.watching(network, f"{stage}."):
            image = network(its_code, actual["residual"])
        actual |= {f"{stage}.{name}": value for name, value in (seen | {"image": image}).items()}
    for hook in hooks:
        hook.remove()
    actual["alone.mapping"] = network.decoder.style(given["alone.z"])
    actual["alone.decoder"] = network(given["alone.w"])
    actual["alone.grid_align"] = network.grid_align(given["alone.pair"])
    actual["alone.scale"], actual["alone.shift"] = network.residue(given["alone.residual"])
    parity.check()


def test_age_ftm_runs_through_every_network(folder, monkeypatch):
    method = paper.METHODS["age-ftm"]
    (attempt,) = method.attempts
    shortened = replace(attempt, phases=tuple(replace(phase, steps=1) for phase in attempt.phases))
    monkeypatch.setitem(paper.METHODS, "age-ftm", replace(method, attempts=(shortened,)))
    photo, target = (sample_path(name).read_bytes() for name in ("astronaut", "hopper"))
    options = Options(pack="paper", method="age-ftm", on_weak="keep")
    protector = Protector(options, target, "cpu", Experiment("whole-frame"))
    batch = protector.align([("a.png", photo)])
    for stage in (protector.parse, protector.mask, protector.invert, protector.attack):
        stage(batch)
    (state,), (result,) = batch.faces, protector.score(batch)

    assert (state.hair.shape, state.residual.shape) == ((256, 256), (3, 256, 256))
    assert state.values["latent"].shape == (1, 18, 512)
    assert state.values["latent"].abs().mean() * paper.ETA == pytest.approx(paper.ETA_STEP, rel=1e-3)
    assert np.any(decode(result.data).rgb != decode(photo).rgb)
    assert [(score.role, score.threshold) for face in result.faces for score in face.scores] == [
        ("surrogate", 0.241045),
        ("surrogate", 0.166788),
        ("surrogate", 0.409131),
        ("held_out", 0.301611),
    ]
    assert result.status == "weak"


def test_check_loads_the_whole_pack_and_sees_that_its_weights_are_untrained(folder):
    with pytest.raises(ModelError, match=r"every file loads, but irse50\.pth does not hold trained weights"):
        check_loading(PACKS["paper"])


def test_a_plain_e4e_checkpoint_is_a_generator_but_no_hfgi(folder, monkeypatch):
    whole = torch.load(folder / "ckpt.pt", mmap=True)
    plain = {key: value for key, value in whole["state_dict"].items() if key.startswith(("encoder.", "decoder."))}
    monkeypatch.setattr(hfgi, "read_state", lambda _: whole | {"state_dict": dict(plain)})  # saves writing 1.2 GB
    (folder / "e4e_ffhq_encode.pt").touch()
    e4e, code = generator.load_generator(GENERATORS["e4e"], "cpu"), whole["latent_avg"][None, None]
    assert e4e.residuals([np.zeros((256, 256, 3), np.uint8)], code) is None
    picture = e4e.decode(code)
    assert picture.shape == (1, 3, 256, 256) and 0 <= picture.min() < picture.max() <= 1
    with pytest.raises(ModelError, match="no entries under grid_align"):
        hfgi.load(folder / "e4e_ffhq_encode.pt", consults=True)


def test_a_sibling_networks_file_is_refused(folder):
    with pytest.raises(ModelError, match=r"irse50\.pth cannot be loaded as IR152"):
        ir_resnet.load_ir152(folder / "irse50.pth")


def test_hfgis_checkpoint_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"opts": Touch()}, tmp_path / "ckpt.pt")
    with pytest.raises(ModelError):
        hfgi.load(tmp_path / "ckpt.pt", consults=True)
    assert not (tmp_path / "ran").exists()
