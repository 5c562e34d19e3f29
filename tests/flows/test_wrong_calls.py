"""Everything here is answered before a server starts."""

import signal
import subprocess
import sys

import pytest

from agefm.flows.cli import main
from tests.support.photos import photo, write


@pytest.fixture
def agefm(tmp_path, monkeypatch, capsys):
    files = {"in/a.jpg": photo("coffee"), "in/b.mp4": b"", "theirs/photos/a.jpg": b"theirs", "bad.toml": b"pak = 1"}
    files |= {"newer/agefm.json": b'{"format_version": 2}', "ours/agefm.json": b'{"format_version": 1}'}
    write(tmp_path, files | {"ours/weak/a.jpg": b"x", "models/face_detection_yunet_2023mar.onnx": b"cut short"})
    (tmp_path / "empty").mkdir()
    (tmp_path / "ours/photos").symlink_to(tmp_path / "theirs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGEFM_MODEL_DIR", str(tmp_path / "models"))
    monkeypatch.setenv("AGEFM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    monkeypatch.setattr(signal, "signal", lambda *args: None)
    monkeypatch.delattr("agefm.flows.launch.services")
    monkeypatch.delattr("pooch.retrieve")

    def run(command):
        before = sorted(tmp_path.rglob("*"))
        monkeypatch.setattr(sys, "argv", ["agefm", *command.split()])
        with pytest.raises(SystemExit) as exit:
            main.main()
        assert sorted(tmp_path.rglob("*")) == before
        return exit.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("protect nowhere out", "nowhere does not exist"),
        ("protect empty out --prune", "holds no files"),
        ("protect in out --include *.png", "patterns leave"),
        ("protect in in/../in", "the same folder"),
        ("protect in theirs", "not a result of agefm, such as photos/a.jpg"),
        ("protect in bad.toml", "is a file"),
        ("protect in newer", "newer agefm"),
        ("protect in ours", "photos is a link"),
        ("protect ours/weak ours", "part of the result"),
        ("protect gs://bucket out", "gs:// addresses are not supported"),
        ("protect s3://no-such-bucket/in out", "no such bucket"),
        ("protect s3://id:secret@bucket/in out", "keys belong in the AWS settings"),
        ("protect in out --fast", "No such option"),
        ("protect in out --method best", "'best' is not one of"),
        ("protect in out --attribute smile", "as in smile:0.5"),
        ("protect in out --config bad.toml", "did you mean pack"),
        ("protect in out --config none.toml", "cannot be read"),
        ("protect in out --pack builtin --method age", "needs a generator"),
        ("protect in out --pack builtin --target in/a.jpg", "exactly one clear face"),
        ("protect in out --pack builtin --target in", "is a folder"),
        ("protect in out", "SHA-256 is wrong"),
        ("models check", "agefm models fetch"),
        ("demo theirs", "not a result of agefm"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(agefm, s3_server, command, message):
    status, out, err = agefm(command)
    assert (status, out) == (2, "")
    assert message in err
    assert "secret" not in err


def test_a_dry_run_counts(agefm):
    status, out, _ = agefm("protect in out --dry-run --strength STRONG")
    assert status == 0
    assert all(
        line in out
        for line in ("2 files: 0 already done, 1 to open", "1 new (a.jpg)", '"strength":"strong"', "not ready")
    )


def test_models_are_listed_with_their_licences(agefm):
    lines = [" ".join(line.split()) for line in agefm("models list")[1].splitlines()]
    assert "edgeface_xs_q.pt not ready CC BY-NC-SA 4.0 (non-commercial)" in lines
    assert "dlib_face_recognition_resnet_model_v1.dat ready CC0-1.0" in lines
    assert agefm("models fetch --pack builtin")[0] == 0


def test_help_and_the_driver_import_nothing_heavy():
    code = """
import sys, agefm.flows.cli.main
assert not {"torch", "prefect", "ray", "pyarrow", "numpy"} & sys.modules.keys()
import agefm.flows.launch, agefm.flows.protect
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
