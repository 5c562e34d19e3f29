import io
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image
from sklearn import metrics

from agefm.flows.study import study_flow
from agefm.infra.jobs.study.request import StudyRequest
from agefm.infra.jobs.study.store import StudyStore
from agefm.infra.storage import open_storage
from agefm.schemas.study import StudySettings
from agefm_core.errors import UsageError
from agefm_core.study import pairs
from agefm_core.study.releases import ATTRIBUTES
from tests.core.study.releases import TINY_STGAN, tiny_attgan
from tests.support.photos import photo, write

TWO = {
    "facenet": "off",
    "edgeface-xs": "off",
    "edgeface-xxs": "off",
    "sface-int8": "off",
}  # leaves one cosine and one Euclidean model


def table(dest, name):
    files = [file.name for file in dest.walk(name)] if name.endswith("/") else [name]
    return [row for file in files for row in pq.read_table(io.BytesIO(dest.read(file))).to_pylist()]


def test_a_stopped_study_on_s3_goes_on_and_its_figures_follow_from_its_scores(
    servers, model_dir, data_dir, bucket, monkeypatch
):
    dataset, dest = open_storage(f"s3://{bucket}/people"), open_storage(f"s3://{bucket}/out")
    for path in sorted((data_dir / "lfw/tune").glob("*/*.jpg"))[:18]:
        dataset.write(f"{path.parent.name}/{path.name}", path.read_bytes())
    dataset.write(f"{path.parent.name}/copy.jpg", path.read_bytes())
    dataset.write(f"{path.parent.name}/coffee.jpg", photo("coffee"))
    settings = StudySettings(edits=["smile:3"], recognisers=TWO, workers=1)
    monkeypatch.setattr(pairs, "COHORT_PHOTOS", 10)
    add = StudyStore.add

    def add_and_stop(store, photos):
        add(store, photos)
        raise OSError("The disk is full")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="is full"):
        patch.setattr(StudyStore, "add", add_and_stop)
        study_flow(dataset.uri, dest.uri, settings)
    kept = {file for file in dest.walk("runs/") if file.name.endswith(".parquet")}
    assert len(kept) == 3 * 2

    report = study_flow(dataset.uri, dest.uri, settings)
    assert kept < set(dest.walk("runs/"))
    assert "18 photos, 36 genuine and 108 impostor" in report.text and "`--attribute smile:3`" in report.text
    assert "show no face: 1" in report.text and "copies of another: 1" in report.text
    summary, compared, means = table(dest, "summary.parquet"), set(), {}
    for row in summary:
        people = {face["photo"]: face["person"] for face in table(dest, f"runs/{row['run']}/faces/")}
        scores = [one for one in table(dest, f"runs/{row['run']}/scores/") if one["recogniser"] == row["recogniser"]]
        compared.add(tuple(sorted((one["probe"], one["reference"]) for one in scores)))
        assert all(one["genuine"] == (people[one["probe"]] == people[one["reference"]]) for one in scores)
        truth, values = ([one[key] for one in scores] for key in ("genuine", f"to_{row['reference']}"))
        by_pair = {(one["probe"], one["reference"]): value for one, value in zip(scores, values, strict=True)}
        lopsided = max(abs(value - by_pair[pair[::-1]]) for pair, value in by_pair.items())
        assert (lopsided < 2e-4) == (row["edit"] == row["reference"])  # only like against like is symmetric
        fmr, fnmr, _ = metrics.det_curve(truth, values)
        assert row["fnmr"] == pytest.approx(fnmr[fmr <= row["fmr"]].min())
        assert row["genuine_mean"] == pytest.approx(np.mean(np.array(values)[truth]))
        assert row["genuine_mean"] > row["impostor_mean"] + 0.15
        means[row["edit"], row["reference"], row["recogniser"]] = row["genuine_mean"]
    (same,) = compared
    assert len(set(same)) == len(same) == 144 and all(probe != reference for probe, reference in same)
    for name in ("mobilefacenet", "dlib"):
        assert means["original", "original", name] > means["reconstruction", "original", name]
        assert means["reconstruction", "original", name] > means["smile:3", "original", name]
    assert Image.open(io.BytesIO(dest.read("edits.jpg"))).width == 3 * 160
    assert Image.open(io.BytesIO(dest.read("det.png"))).format == "PNG"


@pytest.fixture
def celeba(tmp_path):
    """A flat folder of two people, and the two lists."""
    names = [f"{number:06d}.jpg" for number in range(1, 17)]
    # Bytes after the end of a JPEG make each file another.
    heads = {name: photo(("hopper", "astronaut")[at % 2]) + bytes(at) for at, name in enumerate(names)}
    labels = ["16", " ".join(ATTRIBUTES), *(name + "  1 -1" * 6 + " -1" for name in names)]
    lists = {"labels": "\r\n".join(labels), "identities": "\n".join(f"{n} {at % 2}" for at, n in enumerate(names))}
    write(tmp_path / "photos", heads)
    write(tmp_path, {name: text.encode() for name, text in lists.items()})
    folders = {"attgan": tiny_attgan(tmp_path / "attgan"), "stgan": TINY_STGAN}
    given = folders | {name: tmp_path / name for name in lists}
    return {"pack": "builtin", "workers": 1, "edits": ["eyeglasses"]} | {key: str(at) for key, at in given.items()}


def test_faces_that_seeded_editors_destroy_are_counted(servers, celeba, tmp_path):
    report = study_flow(str(tmp_path / "photos"), str(tmp_path / "out"), StudySettings(**celeba))
    assert "16 photos, 112 genuine and 128 impostor" in report.text and "Protection cannot use" in report.text
    ranking = pq.read_table(tmp_path / "out/ranking.parquet").to_pylist()
    found = {(row["editor"], row["edit"], row["faces"], row["lost"], row["fnmr"], row["rise"]) for row in ranking}
    assert found == {(e, edit, 16, 16, 1, 1) for e in ("attgan", "stgan") for edit in ("reconstruction", "Eyeglasses")}
    for path in (tmp_path / "out").rglob("*.parquet"):
        schema = pq.read_schema(path)
        assert schema.metadata[b"agefm_format"] == b"1" and not any(kind.num_fields for kind in schema.types)

    def missing(**changes):
        request = StudyRequest(str(tmp_path / "photos"), str(tmp_path / "out"), StudySettings(**celeba | changes))
        return [f"{edit.editor} {edit.label}" for edit in StudyStore(request).missing(0)]

    shutil.copytree(tmp_path / "attgan", tmp_path / "moved")
    assert missing(attgan=str(tmp_path / "moved")) == []
    assert missing(edits=["eyeglasses", "male"]) == ["attgan Male", "stgan Male"]
    assert missing(attgan=str(tiny_attgan(tmp_path / "later", 50))) == ["attgan reconstruction", "attgan Eyeglasses"]
    next((tmp_path / "out/runs").glob("stgan-Eyeglasses-*/faces/*")).unlink()
    assert missing() == ["stgan Eyeglasses"]
    (tmp_path / "photos/000002.jpg").write_bytes(photo("coffee"))
    assert len(missing()) == 5


@pytest.mark.parametrize(
    ("changes", "dest", "cause"),
    [
        ({"labels": None}, "out", "go together"),
        ({"identities": None}, "out", "one subfolder"),
        ({"exclude": "00000*"}, "out", "7 different photos make 18 pairs .* 24 of strangers"),
        ({}, "photos/out", "only read"),
        ({}, "attgan", "not a result of agefm"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(celeba, tmp_path, changes, dest, cause):
    with pytest.raises(UsageError, match=cause):
        StudyRequest(str(tmp_path / "photos"), str(tmp_path / dest), StudySettings(**celeba | changes))
    assert not list(tmp_path.rglob("agefm*"))
