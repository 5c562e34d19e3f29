import shutil

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from agefm.flows.cli.main import app
from agefm.schemas.recipe import recipe_of
from agefm.schemas.settings import Settings
from agefm_core.errors import ModelError, UsageError
from agefm_core.models import catalogue
from agefm_core.models.directions import SHIPPED, attribute_offset
from agefm_core.models.packs import PACKS, files_for, pack_for
from agefm_core.models.weights import fetch, locate
from agefm_core.options import Options
from agefm_core.pipeline.request import check_request

OWN = {"role": "checker", "channels": "rgb", "mean": 127.5, "std": 127.5}


def own(path, content=b"weights", calibrated=None, **changes):
    path.write_bytes(content)
    return Options(recognisers={"mine": OWN | {"file": path} | changes}, calibrated=calibrated or {})


def test_the_default_recipe_knows_nothing_of_mixing():
    usual = {"pack": "standard", "method": "age-plus", "strength": "balanced", "on_weak": "withhold"}
    assert recipe_of(Options(), None, [])["options"] == usual | {"cover_style": "fill"}
    assert files_for(Options()) == PACKS["standard"].files


def test_settings_mix_packs(tmp_path):
    (tmp_path / "mix.toml").write_text(
        'Generator = "E4E"\nhair-parser = "bisenet"\n[recognisers]\nIRSE50 = "Surrogate"\ndlib = "off"\n'
        'sface = "held-out"\nfacenet = {role = "checker"}\n'
    )
    pack = pack_for(Settings.load(tmp_path / "mix.toml").options)
    assert pack.roles == {
        "facenet": "checker",
        "mobilefacenet": "surrogate",
        "edgeface-xs": "surrogate",
        "edgeface-xxs": "held_out",
        "irse50": "surrogate",
        "sface": "held_out",
    }
    assert {catalogue.E4E, catalogue.BISENET, catalogue.IRSE50, catalogue.SFACE} <= set(pack.files)
    assert not {catalogue.TAEF2_DECODER, catalogue.HAIR, catalogue.DLIB_RESNET} & set(pack.files)
    assert pack.purifier is None


@pytest.mark.parametrize(
    ("recognisers", "message"),
    [
        *(({"dlib": role}, "no surrogate") for role in ("off", "held_out", "checker")),
        ({"aurafac": "checker"}, "no recogniser called aurafac: choose from auraface"),
        ({"dlb": "off"}, "no recogniser called dlb"),
        ({"dlib": OWN | {"file": "a.onnx"}}, "give yours another name"),
        ({"mine": {"role": "checker", "file": "a.onnx", "mean": 0}}, "must give channels and std"),
    ],
)
def test_an_unworkable_mix_is_refused(recognisers, message):
    with pytest.raises(UsageError, match=message):
        pack_for(Options(pack="builtin", recognisers=recognisers))


@pytest.mark.parametrize("recognisers", [{"../up": "off"}, {"dlib": "judge"}, {"dlib": "off", "DLIB": "checker"}])
def test_a_bad_name_or_role_is_refused(recognisers):
    with pytest.raises(UsageError, match="recognisers"):
        Settings.load(recognisers=recognisers)


def test_a_misspelt_key_is_named():
    with pytest.raises(UsageError, match="no key 'chanels', only role, file"):
        Settings.load(recognisers={"mine": {"role": "checker", "chanels": "bgr"}})


def test_published_thresholds_hold_for_whole_frames_only():
    specs = PACKS["paper"].recognisers.values()
    assert [spec.threshold("whole-frame") for spec in specs] == [0.241045, 0.166788, 0.409131, 0.301611]
    with pytest.raises(UsageError, match=r"irse50 holds only for .* whole-frame.* calibrate"):
        check_request(Options(pack="paper"))


def test_a_calibration_belongs_to_the_content_and_the_preprocessing(tmp_path):
    fingerprint = pack_for(own(tmp_path / "a.onnx")).recognisers["mine"].fingerprint()
    calibrated = {"mine": {"fingerprint": fingerprint, "aligned": 0.3, "whole_frame": 0.4}}
    moved = pack_for(own(tmp_path / "b.onnx", calibrated=calibrated, role="surrogate")).recognisers["mine"]
    assert (moved.threshold(), moved.threshold("whole-frame")) == (0.3, 0.4)
    for change in (
        {"content": b"other"},
        {"mean": 0},
        {"std": 128},
        {"channels": "bgr"},
        {"crop": "face"},
        {"size": 96},
    ):
        with pytest.raises(UsageError, match="another file or other preprocessing"):
            pack_for(own(tmp_path / "a.onnx", calibrated=calibrated, **change)).recognisers["mine"].threshold()


def test_a_users_model_counts_by_content_and_not_by_path(tmp_path):
    def recipe(name, *content, **changes):
        return recipe_of(own(tmp_path / name, *content, **changes), None, [])

    assert recipe("a.onnx") == recipe("b.onnx") != recipe("b.onnx", b"other")
    assert recipe("a.onnx") != recipe("a.onnx", std=128)


@pytest.mark.parametrize("name", ["mine.onnx", "model.onnx", "hash"])
def test_a_node_without_the_path_finds_the_same_content_in_its_model_folder(tmp_path, monkeypatch, name):
    file = pack_for(options := own(tmp_path / "model.onnx")).recognisers["mine"].weights
    assert file in files_for(options)
    (tmp_path / "node").mkdir()
    monkeypatch.setenv("AGEFM_MODEL_DIR", str(tmp_path / "node"))
    copy = shutil.move(tmp_path / "model.onnx", tmp_path / "node" / name.replace("hash", file.sha256))
    assert locate(file) == copy
    copy.write_bytes(b"another model")
    with pytest.raises(ModelError, match="is missing"):
        locate(file)


def test_check_says_where_each_missing_file_of_the_paper_is_published(tmp_path, monkeypatch):
    for variable in ("AGEFM_MODEL_DIR", "AGEFM_CACHE_DIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    message = str(CliRunner().invoke(app, ["models", "check", "--pack", "paper"]).exception)
    by_hand = [file for file in PACKS["paper"].files if file.by_hand]
    assert len(by_hand) == 6
    assert all(f"from {file.url} as {file.name}" in message for file in by_hand)
    monkeypatch.setattr("agefm_core.models.weights._download", pytest.fail)
    with pytest.raises(ModelError, match="download by hand"):
        fetch(catalogue.HFGI)


def test_stylegans_directions_are_interfacegans_on_every_row(model_dir):
    age, smile = (torch.load(model_dir / f"{name}.pt", weights_only=True).numpy() for name in ("age", "smile"))
    offset = attribute_offset(Options(pack="paper", attributes={"age": 3, "smile": -1}), "face", 96)
    np.testing.assert_allclose(offset, (3 * age - smile).repeat(18, 0)[None])
    np.testing.assert_array_equal(attribute_offset(Options(pack="paper", method="age"), "ffhq", 256)[0, 7], smile[0])
    with pytest.raises(UsageError, match="another generator than hfgi"):
        check_request(Options(pack="paper", attributes={"smile": 1}, directions=str(SHIPPED)))
