import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from agefm.flows.cli.audit import audit
from agefm.flows.text.audit import closing_lines
from agefm.flows.text.terminal import printable
from agefm.infra.audit.closing import closing_checks
from agefm_core.errors import UsageError

app = typer.Typer()
app.command()(audit)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_status_and_the_text_give_the_verdict(result, tmp_path):
    passed = run(result.dest, "--min-release-rate", "66.6%", "--output", tmp_path / "records")
    assert (passed.exit_code, passed.output[:14]) == (0, "Passed: 8 rows")
    assert len(list(tmp_path.glob("records/*/audit.json"))) == 1
    assert not (tmp_path / "out/audits").exists()
    result.storage.write("photos/\x1b[2J.png", b"x")
    failed = run(result.dest, "--min-ssim", "0.9")
    assert failed.exit_code == 1
    assert "FAILED 2 of 12 checks" in failed.output
    assert "trip/group.png, face 0: Its SSIM is 0.85" in failed.output
    assert "photos/?[2J.png: No row" in failed.output
    assert "photos/?[2J.png: No row" in printable(" ".join(closing_lines(closing_checks(result.storage))))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "does not exist"),
        (["out/photos"], "the folder above photos/"),
        (["out/agefm.json"], "the folder above photos/"),
        (["out", "--min-ssim", "95"], "from 0 to 1"),
        (["out", "--min-ssim", "nan"], "from 0 to 1"),
        (["out", "--min-release-rate", "0,9"], "as in 0.95"),
        (["out", "--output", "out/photos/audits"], "among the result's own files"),
    ],
)
def test_a_wrong_call_is_explained(result, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=words):
        run(*arguments)


def test_the_closing_checks_and_the_report_import_nothing_slow():
    code = "import sys, agefm.infra.audit.closing, agefm.infra.report.page; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"great_expectations", "torch", "prefect", "ray"} & set(loaded)
