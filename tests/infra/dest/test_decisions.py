"""Decisions through the command's work and the real flow."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import agefm
from agefm.flows.text.summary import summary_text
from agefm.infra.audit.full import audit
from agefm.infra.dest.decisions import Decisions
from agefm.infra.executor.actor import ShardActor
from agefm.infra.jobs.decide import Request, decide
from agefm.infra.jobs.decision_file import read_requests
from agefm.infra.storage import open_storage
from tests.support.results import consistent, published, rows
from tests.support.runs import fill, night

BOX = (100, 10, 150, 70)


@pytest.fixture
def dest(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg", "weak.jpg", "view.jpg", "clip.mp4")
    night(tmp_path)
    return tmp_path / "out"


def test_a_withholding_removes_the_copy_and_its_twins_at_once_and_lasts(root):
    fill(root, "a.jpg", "b.jpg").write("twin.jpg", b"a.jpg")
    night(root)
    dest = f"{root}/out"
    assert agefm.decide(dest, "a.jpg", "withhold", note="Asked by a parent.", by="Ann").removed == 2
    assert published(dest).keys() == {"b.jpg"}
    assert consistent(dest)["twin.jpg"]["reason"] == "Ann withheld it. Asked by a parent."
    assert audit(dest).ok
    open_storage(f"{root}/in").move("a.jpg", "renamed.jpg")
    summary = night(root, seed=1, prune=True).summary
    assert (published(dest).keys(), summary.statuses["withheld"]) == ({"b.jpg"}, 2)
    agefm.decide(dest, "renamed.jpg", "clear")
    assert night(root).opened == ["renamed.jpg", "twin.jpg"]
    assert published(dest).keys() == {"b.jpg", "renamed.jpg", "twin.jpg"}
    assert sorted(row["action"] for row in rows(dest, "decisions")) == ["clear", "withhold"]


@pytest.mark.parametrize(
    ("path", "action", "where", "goes_at_once", "status", "faces"),
    [
        ("view.jpg", "release", {}, False, "released", []),
        ("view.jpg", "add", {"box": BOX}, False, "protected", ["covered"]),
        ("weak.jpg", "cover", {"face": 0}, False, "protected", ["covered"]),
        ("a.jpg", "leave", {"face": 0}, False, "released", ["left"]),
        ("a.jpg", "cover", {"face": 0}, True, "protected", ["covered"]),
        ("a.jpg", "strengthen", {"face": 0}, True, "protected", ["protected"]),
        ("a.jpg", "add", {"box": BOX}, True, "protected", ["protected", "covered"]),
    ],
)
def test_a_decision_is_applied_once_and_survives_every_setting(
    tmp_path, dest, path, action, where, goes_at_once, status, faces
):
    assert agefm.decide(dest, path, action, **where).removed == goes_at_once
    assert audit(str(dest)).ok
    fill(tmp_path, "new.jpg")
    assert night(tmp_path, decided=True).done == {path}
    assert night(tmp_path).done == {"new.jpg"}
    settings = {"seed": 1, "strength": "strong", "on_weak": "keep", "keep_faceless": True, "pack": "builtin"}
    for change in ({name: value} for name, value in settings.items()):
        night(tmp_path, **change)
        assert consistent(dest)[path]["status"] == status
        assert [row["status"] for row in rows(dest, "faces") if row["path"] == path] == faces
        assert published(dest)[path].startswith(action.encode())
    (tmp_path / "in" / path).rename(tmp_path / "in/z.jpg")
    assert night(tmp_path, prune=True).opened == []
    assert published(dest)["z.jpg"].startswith(action.encode())


@pytest.mark.parametrize(("path", "action", "where"), [("view.jpg", "release", {}), ("a.jpg", "leave", {"face": 0})])
def test_taking_back_what_published_more_removes_the_copy_at_once(tmp_path, dest, path, action, where):
    before = published(dest)
    agefm.decide(dest, path, action, **where)
    night(tmp_path)
    assert agefm.decide(dest, path, "clear", **where).removed == 1
    night(tmp_path)
    assert published(dest) == before


def test_a_face_that_is_left_alone_is_not_counted_as_protected(tmp_path, dest):
    agefm.decide(dest, "a.jpg", "leave", face=0)
    summary = night(tmp_path).summary
    assert (summary.faces, summary.held_out, summary.statuses["protected"]) == ({"left": 1}, {}, 1)
    assert "NOT protected: 1 face" in summary_text(summary)


def test_what_publishes_more_lapses_with_the_content(tmp_path, dest):
    decide(str(dest), [Request("view.jpg", "release"), Request("a.jpg", "leave", 0)])
    night(tmp_path)
    (tmp_path / "in/view.jpg").write_text("view, retouched")
    (tmp_path / "in/a.jpg").write_text("another")
    night(tmp_path)
    assert published(dest) == {"a.jpg": b"oneanother", "b.jpg": b"oneb.jpg"}


@pytest.mark.parametrize("name", ["a.jpg", "renamed.jpg"])
@pytest.mark.parametrize(("action", "where"), [("withhold", {}), ("cover", {"face": 0}), ("add", {"box": BOX})])
def test_what_publishes_less_withholds_other_content_until_someone_looks(tmp_path, dest, action, where, name):
    agefm.decide(dest, "a.jpg", action, **where)
    file = (tmp_path / "in/a.jpg").rename(tmp_path / "in" / name)
    night(tmp_path, prune=True)
    file.unlink()
    night(tmp_path, prune=True)
    file.write_text("retouched")
    night(tmp_path)
    assert (consistent(dest)[name]["cause"], name in published(dest)) == ("lapsed", False)
    assert night(tmp_path).done == set()
    agefm.decide(dest, name, "clear")
    night(tmp_path)
    assert published(dest)[name] == b"oneretouched"


def test_a_lapse_also_holds_against_content_that_is_moved_in(tmp_path, dest):
    agefm.decide(dest, "a.jpg", "withhold")
    (tmp_path / "in/b.jpg").rename(tmp_path / "in/a.jpg")
    night(tmp_path, prune=True)
    assert published(dest) == {}


def test_instructions_do_not_reach_a_file_that_changes_after_the_plan(tmp_path, dest):
    agefm.decide(dest, "a.jpg", "leave", face=0)
    night(tmp_path, before_shard=lambda: (tmp_path / "in/a.jpg").write_text("another"))
    assert published(dest)["a.jpg"] == b"oneanother"


@pytest.mark.parametrize("moment", ["verdicts", "publish"])
@pytest.mark.parametrize("action", ["withhold", "cover"])
def test_a_decision_during_a_run_takes_effect_at_once(tmp_path, dest, monkeypatch, moment, action):
    fill(tmp_path, "new.jpg")
    (tmp_path / "in/twin.jpg").write_text("a.jpg")
    real, seen = getattr(ShardActor, moment), []

    def meanwhile(*args):
        decided = agefm.decide(dest, "a.jpg", action, **{"face": 0} if action == "cover" else {})
        seen.append((decided.is_busy, "a.jpg" in published(dest)))
        return real(*args)

    with monkeypatch.context() as patch:
        patch.setattr(ShardActor, moment, meanwhile)
        summary = night(tmp_path).summary
    assert (seen, published(dest).keys()) == ([(True, False)], {"b.jpg", "new.jpg"})
    assert [row["status"] for row in consistent(dest).values()].count("withheld") == summary.statuses["withheld"] == 2


def test_a_file_can_be_withheld_before_any_run_has_seen_it(tmp_path, dest):
    fill(tmp_path, "new.jpg")
    agefm.decide(dest, "new.jpg", "withhold")
    night(tmp_path)
    assert consistent(dest)["new.jpg"]["status"] == "withheld"


@pytest.mark.parametrize(
    "spelling", ["trip\\a.jpg", " ./trip/a.jpg", "{0}/in/trip/a.jpg", "{0}/out/photos/trip/a.png", "trip/a.png"]
)
def test_a_photo_is_named_by_its_original_or_its_copy(tmp_path, spelling):
    fill(tmp_path, "trip/a.jpg")
    night(tmp_path, format="png")
    assert agefm.decide(tmp_path / "out", spelling.format(tmp_path), "withhold").removed == 1


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        (Request("none.jpg", "withhold"), "neither in the manifest nor in SOURCE"),
        (Request("../in/../../x", "withhold"), "neither in the manifest"),
        (Request("a.jpg", "hide"), "no decision called 'hide'"),
        (Request("a.jpg", "release"), "has faces"),
        (Request("clip.mp4", "release"), "has not been opened"),
        (Request("a.jpg", "withhold", 0), "takes no face"),
        (Request("a.jpg", "cover"), "needs the number of a face"),
        (Request("a.jpg", "add", 0), "needs a box"),
        (Request("a.jpg", "cover", 1), "has the faces 0 to 0, and no face 1"),
        (Request("a.jpg", "add", box=(150, 10, 100, 70)), "is empty or lies outside"),
        (Request("a.jpg", "add", box=(300, 10, 350, 70)), "has 200 by 100"),
        (Request("a.jpg", "add", box=(0, 0, 1e9, 1e9)), "lies outside"),
        (Request("a.jpg", "add", box=(0, 0, float("nan"), 9)), "four numbers"),
    ],
)
def test_one_wrong_decision_stores_none(dest, wrong, message):
    with pytest.raises(agefm.UsageError, match=message):
        decide(str(dest), [Request("b.jpg", "withhold"), wrong])
    assert (Decisions(open_storage(dest)).all, published(dest).keys()) == ([], {"a.jpg", "b.jpg"})


@pytest.mark.parametrize(
    "text",
    [
        'path,action,face,box,note\na.jpg,cover,0,,"Shy, very"\nview.jpg,add,,"100,10,150,70",',
        "\ufeffDecisions\r\n\r\nFile;Decision;Face;Left;Top;Right;Bottom;Note\r\n"
        "a.jpg;Cover;0.0;;;;;Shy, very\r\n;;;\r\nview.jpg;ADD;;100;10;150;70",
    ],
)
def test_many_decisions_from_a_file(dest, tmp_path, text):
    (tmp_path / "all.csv").write_text(text)
    decided = decide(str(dest), read_requests(f"{tmp_path}/all.csv", note="Monday")).decisions
    expected = [("a.jpg", "cover", (0, 0, 50, 50), "Shy, very"), ("view.jpg", "add", BOX, "Monday")]
    assert [(one.path, one.action, one.box, one.note) for one in decided] == expected
    assert Decisions(open_storage(dest)).all == decided


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,withhold", "needs a header"),
        ("path,action\n", "holds no decision"),
        ("path,action,box\na.jpg,add,1,2,30,40", "Line 2 .* more cells"),
        ('path,action\n"a.jpg,withhold\nb.jpg,withhold', "quotes"),
        ('path,action,note\na.jpg,withhold,"Asked\nb.jpg,withhold,Asked too', "quote"),
        ("path,action,face\na.jpg,cover,first", "Line 2 .*whole number"),
        ("path,action\na.jpg,withhold\nnone.jpg,withhold", "Line 3 .*neither"),
    ],
)
def test_a_bad_file_names_its_cause(dest, tmp_path, text, message):
    (tmp_path / "all.csv").write_text(text)
    with pytest.raises(agefm.UsageError, match=message):
        decide(str(dest), read_requests(f"{tmp_path}/all.csv"))


@pytest.mark.parametrize(
    ("made", "lost", "words"),
    [
        (Request("view.jpg", "release"), True, "no decision says so"),
        (Request("a.jpg", "leave", 0), True, "left alone, and no decision"),
        (Request("a.jpg", "withhold"), False, "a decision withholds it"),
        (Request("a.jpg", "cover", 0), False, "to cover the face at 0, 0, 50, 50 is not applied"),
    ],
)
def test_the_audit_finds_a_copy_that_is_against_the_decisions(tmp_path, dest, made, lost, words):
    before = shutil.copytree(dest, tmp_path / "before")
    decide(str(dest), [made])
    night(tmp_path)
    shutil.move(dest / "manifest/decisions", before / "manifest")
    (check,) = audit(str(dest if lost else before)).failed
    assert (check.name, words in check.examples[0]) == ("decisions", True)


def test_a_result_of_the_first_release_takes_decisions(tmp_path):
    dest = shutil.copytree(Path(__file__).parents[2] / "schemas/format-1/result", tmp_path / "out")
    decide(str(dest), [Request("people/astronaut.jpg", "withhold"), Request("people/grace_hopper.jpg", "leave", 0)])
    assert published(dest).keys() == {"people/grace_hopper.jpg"}
    assert pq.read_table(dest / "manifest/decisions").num_rows == 2
    assert audit(str(dest)).ok
