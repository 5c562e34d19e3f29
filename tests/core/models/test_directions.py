import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from agefm.flows.cli.main import app
from agefm.schemas.recipe import recipe_of
from agefm_core.errors import UsageError
from agefm_core.models.direction_fit import fit_direction, latent_canvases
from agefm_core.models.directions import SHIPPED, attribute_offset, directions_file, read_directions
from agefm_core.options import Options
from agefm_core.pipeline.request import check_request


def test_a_step_of_one_leads_from_one_class_mean_to_the_other():
    has_it = np.arange(120) < 40
    codes = np.random.default_rng(0).normal(5, 0.3, (120, 2, 3, 3)).astype(np.float32)
    codes[has_it, 1, 2, 0] += 4
    step = fit_direction(codes, has_it)
    assert step[1, 2, 0] > 0.85 * np.linalg.norm(step)
    along = (codes * step).sum((1, 2, 3)) / np.square(step).sum()  # in steps
    assert along[has_it].mean() - along[~has_it].mean() == pytest.approx(1, abs=1e-4)
    assert along[has_it].min() > along[~has_it].max()


def test_the_shipped_directions_fit_every_canvas_in_use():
    shapes = {name: (32, size // 8, size // 8) for name, (_, size) in latent_canvases().items()}
    for attribute in ("smile", "age"):
        assert {name: grid.shape for name, grid in read_directions(SHIPPED)[attribute].items()} == shapes


def test_the_papers_methods_smile_unless_told_otherwise():
    def offset(method, **attributes):
        return attribute_offset(Options(method=method, attributes=attributes), "ffhq", 256)

    smile, age = (read_directions(SHIPPED)[name]["ffhq-256"] for name in ("smile", "age"))
    for method in ("age", "age-tma", "age-ftm"):
        np.testing.assert_array_equal(offset(method), smile / 2)
    np.testing.assert_array_equal(offset("age", age=1), age)
    np.testing.assert_allclose(offset("age-plus", age=-1, smile=2), 2 * smile - age)
    assert offset("age", smile=0) is None
    assert offset("age-plus") is None


def test_an_unknown_attribute_is_refused_without_torch():
    with pytest.raises(UsageError, match="no direction for the attribute hat, only for age, smile"):
        check_request(Options(attributes={"hat": 0}))
    code = "import sys, agefm_core.models.directions; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_files_content_and_not_its_name_decides_what_is_redone(tmp_path):
    def recipe(name, value):
        (tmp_path / name).write_bytes(directions_file({"hat": {"ffhq-256": np.full(3, value)}}))
        return recipe_of(Options(directions=str(tmp_path / name), attributes={"hat": 1}), None, [])

    assert recipe("a.npz", 1) == recipe("b.npz", 1) != recipe("b.npz", 2)


@pytest.mark.parametrize("content", [None, b"", b"text", SHIPPED.read_bytes()[:999]], ids=lambda c: str(c and len(c)))
def test_a_bad_directions_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "mine.npz").write_bytes(content)
    with pytest.raises(UsageError, match=r"mine\.npz"):
        check_request(Options(directions=str(tmp_path / "mine.npz")))


def test_the_command_finds_the_shipped_smile_in_five_people(model_dir, data_dir, tmp_path):
    people = data_dir / "london/people"
    rows = [f"{photo.parent.name}/{photo.name},{photo.stem}" for photo in sorted(people.glob("*/*.jpg"))[:10]]
    (tmp_path / "labels.csv").write_text("\n".join(["photo,look", *rows]))
    call = ["models", "directions", people, tmp_path / "labels.csv", tmp_path / "mine.npz", "--column", "look=smiling"]
    CliRunner().invoke(app, list(map(str, call)), catch_exceptions=False)
    mine = attribute_offset(Options(directions=str(tmp_path / "mine.npz"), attributes={"smiling": 1}), "ffhq", 256)
    assert np.corrcoef(mine.ravel(), read_directions(SHIPPED)["smile"]["ffhq-256"].ravel())[0, 1] > 0.3
    with pytest.raises(UsageError, match="exists already"):
        CliRunner().invoke(app, list(map(str, call)), catch_exceptions=False)
