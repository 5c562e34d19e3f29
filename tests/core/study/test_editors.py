import shutil

import cv2
import numpy as np
import pytest
import torch
from skimage import data

from agefm_core.errors import ModelError, UsageError
from agefm_core.evaluation.reader import Portrait
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop
from agefm_core.models.recogniser import to_tensor
from agefm_core.networks.generators import attgan, stgan
from agefm_core.options import Options
from agefm_core.study.editors import ToggleEditor, load_editor
from agefm_core.study.edits import ORIGINAL, AttributeEdit, plan_edits
from agefm_core.study.releases import ATTRIBUTES, Release, Training, open_release
from tests.core.study.releases import TINY_STGAN, tiny_attgan

TINY = attgan.Layout(shortcuts=4, injections=4, encoder_width=1, decoder_width=1)
LABELS = {name: name in ("Bangs", "Black_Hair", "No_Beard") for name in ATTRIBUTES}


def test_a_checkpoint_that_tensorflow_wrote_computes_what_tensorflow_did():
    expected = {name: torch.from_numpy(array) for name, array in np.load(TINY_STGAN / "expected.npz").items()}
    network = stgan.load(open_release("stgan", str(TINY_STGAN)).checkpoint, TINY)
    output = network(expected["image"].permute(0, 3, 1, 2), expected["attributes"]).permute(0, 2, 3, 1)
    assert expected["output"].std() > 0.2
    assert (output - expected["output"]).abs().max() < 1e-4


@pytest.mark.parametrize(
    ("pattern", "damage", "cause"),
    [
        ("*.data-*", lambda file: file[:50000] + bytes([file[50000] ^ 1]) + file[50001:], "damaged or cut short"),
        ("*.data-*", lambda file: file[:50000], "damaged or cut short"),
        ("*.index", lambda file: file[:-9], "not the index"),
    ],
)
def test_a_damaged_tensorflow_checkpoint_is_refused(tmp_path, pattern, damage, cause):
    (file,) = shutil.copytree(TINY_STGAN / "checkpoints", tmp_path / "copy").glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ModelError, match=cause):
        stgan.load(next(file.parent.glob("*.index")), TINY)


def test_the_latest_epoch_is_taken(tmp_path):
    for epoch in (9, 49):
        tiny_attgan(tmp_path, epoch)
    assert open_release("attgan", str(tmp_path)).checkpoint.name == "weights.49.pth"


@pytest.mark.parametrize(
    ("kind", "setting", "cause"),
    [
        ("stgan", {}, "github.com/csmliu/STGAN"),
        ("attgan", {"enc_acti": "relu"}, "variant .*enc_acti"),
        ("attgan", {"inject_layers": 1}, "no entry dec_layers.1"),
    ],
)
def test_a_folder_that_would_be_run_wrongly_is_refused(tmp_path, kind, setting, cause):
    with pytest.raises(ModelError, match=cause):
        ToggleEditor(open_release(kind, str(tiny_attgan(tmp_path, **setting))))


@pytest.mark.parametrize(
    ("kind", "toggled", "changed"),
    [
        ("stgan", None, {}),
        ("stgan", "Bald", {"Bald": 1, "Bangs": -1}),
        ("stgan", "Black_Hair", {"Black_Hair": -1}),
        ("stgan", "Mustache", {"Mustache": 1}),
        ("attgan", None, {}),
        ("attgan", "Blond_Hair", {"Blond_Hair": 1, "Black_Hair": -0.5}),
        ("attgan", "Bangs", {"Bangs": -1}),
        ("attgan", "Mustache", {"Mustache": 1, "No_Beard": -0.5}),
    ],
)
def test_a_toggle_clears_what_it_excludes(kind, toggled, changed):
    unedited = {name: (has - 0.5) * (kind == "attgan") for name, has in LABELS.items()}
    condition = Release(kind, TINY_STGAN, Training(img_size=128)).condition([*LABELS.values()], toggled)
    assert dict(zip(ATTRIBUTES, condition, strict=True)) == unedited | changed


@pytest.mark.parametrize("shape", [(218, 178), (500, 400)])
def test_the_networks_picture_takes_the_place_of_the_face(shape, monkeypatch):
    photo = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    points = np.array([[69.0, 111], [108, 111], [88, 136], [72, 152], [105, 152]]) * 2
    portrait = Portrait(photo, Detection(np.zeros(4), 1, points, points))
    editor = load_editor(open_release("stgan", str(TINY_STGAN)))
    frame, edits = editor.frame(portrait), [AttributeEdit("stgan", "reconstruction"), AttributeEdit("stgan", "Male")]
    assert frame[:2, 2] == pytest.approx(np.array([87.5, 110.5]) * (1 if shape == (218, 178) else 2))
    drawn = editor.draw(crop(photo, frame, 128), edits, LABELS).permute(0, 2, 3, 1).numpy() * 255
    assert np.abs(drawn[0] - drawn[1]).mean() > 10

    picture = cv2.resize(data.astronaut(), (128, 128), interpolation=cv2.INTER_AREA)
    monkeypatch.setattr(editor, "draw", lambda *_: to_tensor([picture], "cpu"))
    (result,) = editor.edited(portrait, edits[:1], LABELS)
    seen = crop(result, frame, 128).astype(int)
    error, *shifted = (np.abs(np.roll(seen, by, (0, 1)) - picture)[16:-16, 16:-16].mean() for by in (0, 1, -1))
    assert error < 4 and error < min(shifted) / 3
    assert (result[:20] == photo[:20]).all()


def test_each_editor_gets_its_control_and_the_edits_that_it_can_make():
    releases = [open_release("stgan", str(TINY_STGAN))]

    def labels(releases, *asked):
        original, *edits = plan_edits(Options(), releases, asked)
        assert original == ORIGINAL
        return [edit.label for edit in edits]

    assert labels([])[:6] == ["reconstruction", "age:-2", "age:-1", "age:1", "age:2", "smile:-2"]
    assert labels(releases) == ["reconstruction", *ATTRIBUTES]
    mixed = labels(releases, "Smile: 0.5", "pale skin", "smile:.5")
    assert mixed == ["reconstruction", "Pale_Skin", "reconstruction", "smile:0.5"]


@pytest.mark.parametrize(
    ("options", "asked", "cause"),
    [
        ({}, ["Eyeglasses"], "age:AMOUNT, smile:AMOUNT"),
        ({}, ["smile:0"], "other than 0"),
        ({}, ["smile:nan"], "other than 0"),
        ({"pack": "builtin"}, [], "no generator"),
        ({"method": "pgd"}, [], "does not use the generator"),
    ],
)
def test_an_edit_that_cannot_be_made_is_refused(options, asked, cause):
    with pytest.raises(UsageError, match=cause):
        plan_edits(Options(**options), [], asked)
