import pytest

from agefm.infra.dest.destination import Destination
from agefm.infra.jobs.evaluate.request import EvaluationRequest
from agefm.schemas.evaluation import EvaluationSettings
from agefm_core.errors import UsageError
from agefm_core.evaluation.runs import plan_runs
from agefm_core.options import Options

PEOPLE = ["ann/1.jpg", "ann/1_b.jpg", "bob/1.jpg", "bob/2.jpg", "cy/1.jpg", "info.csv", ".trash/1.jpg", ".trash/2.jpg"]


@pytest.fixture
def ask(tmp_path, monkeypatch):
    """The files hold their own names, since no photo is opened before the work starts."""
    monkeypatch.chdir(tmp_path)

    def ask(files=(), dataset="people", dest="out", **settings):
        for name in (*(f"people/{name}" for name in PEOPLE), *files):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(name.partition("/")[2])
        request = EvaluationRequest(dataset, dest, EvaluationSettings.load(pack="builtin", **settings))
        request.prepare()
        return request

    return ask


def test_each_person_with_a_pair_has_the_first_photo_protected(ask):
    request = ask(linked=1)
    assert [entry.path for entry in (*request.firsts, *request.linked)] == ["ann/1.jpg", "bob/1.jpg", "ann/1_b.jpg"]


def test_another_tools_files_are_found_by_name(ask):
    files = ["ann/1_b_cloaked.png", "ann/1.png", "bob/1.jpg", "bob/1_cloaked.png", "bob/21.png"]
    given = ask([f"tool/{name}" for name in files], images="tool").given
    assert given == {"ann/1.jpg": "ann/1.png", "ann/1_b.jpg": "ann/1_b_cloaked.png", "bob/1.jpg": "bob/1_cloaked.png"}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"dataset": "people/ann"}, "one subfolder of photos for each person"),
        ({"people": 3}, "2 have two or more photos"),
        ({"files": ["out/results.md"]}, "not a result of agefm"),
        ({"dest": "people/out"}, "DEST lies in"),
        ({"distractors": "people/bob"}, "among the distractors"),
        ({"by": "gender"}, "go together"),
        ({"second_target": "people/cy/1.jpg"}, "give both"),
        ({"hold_out": ["facenet"]}, "no recogniser facenet"),
        ({"leave_one_out": True}, "none can be left out"),
        ({"methods": ["tip-im"], "strengths": ["strong"]}, "Only age-plus"),
        ({"methods": ["age-plus", "age"]}, "needs a generator"),
        ({"methods": ["fawkes"]}, "cannot be 'fawkes'"),
        ({"files": ["tool/1.png"], "images": "tool"}, "DATASET's folders and names"),
        ({"files": ["tool/bob/1-a.png", "tool/bob/1-b.png"], "images": "tool"}, "keep one"),
    ],
    ids=str,
)
def test_a_wrong_call_is_refused_before_anything_is_written(ask, tmp_path, call, cause):
    with pytest.raises(UsageError, match=cause):
        ask(**call)
    assert not list(tmp_path.rglob("*.json"))


def test_protect_and_evaluate_keep_out_of_each_others_folders(ask):
    ask().dest.mark(None)
    with pytest.raises(UsageError, match="choose a new or empty folder"):
        Destination("out").check()
    Destination("protected").mark(None)
    with pytest.raises(UsageError, match="choose a new or empty folder"):
        ask(dest="protected")


def test_leave_one_out_gives_each_recogniser_a_run_without_its_influence():
    names = ["mobilefacenet", "edgeface-xs", "edgeface-xxs"]
    clean, *runs = plan_runs(Options(), ["tma"], hold_out=names)
    assert [run.name for run in runs] == ["tma", "tma-without-mobilefacenet", "tma-without-edgeface-xs"]
    unseen = [[name for name, role in run.roles.items() if role == "held_out"] for run in runs]
    assert unseen == [["edgeface-xxs", "dlib"], ["mobilefacenet"], ["edgeface-xs"]]
    assert list(clean.roles) == [*names, "dlib"]


def test_each_method_gets_only_the_options_that_apply_to_it():
    runs = plan_runs(Options(attributes={"age": 1}), ["age-plus", "pgd", "pgd"], ["subtle", "strong"])[1:]
    assert [(run.label, run.options.attributes, run.experiment.central_face_only) for run in runs] == [
        ("age-plus subtle", {"age": 1}, False),
        ("age-plus strong", {"age": 1}, False),
        ("pgd", {}, True),
    ]
    assert {run.options.on_weak for run in runs} == {"keep"}
