"""Rates on cases small enough to work out by hand. A face is a unit vector, given by its angle in degrees."""

import numpy as np
import pytest

from agefm_core.evaluation.figures import figures
from agefm_core.evaluation.runs import plan_runs
from agefm_core.evaluation.scoring import SAVED, TWICE, Gallery, Reading
from agefm_core.evaluation.tables import Tables
from agefm_core.options import Options

ROLES = {"mobilefacenet": "surrogate", "edgeface-xxs": "held_out"}
THRESHOLD = np.cos(np.radians(25))


def face(angle, surrogate_angle=None):
    angles = np.radians([angle if surrogate_angle is None else surrogate_angle, angle])
    return {name: np.array([np.cos(a), np.sin(a)], np.float32) for name, a in zip(ROLES, angles, strict=True)}


GALLERY = Gallery(
    originals={"a": face(0), "b": face(90), "c": face(180), "d": face(270)},
    others={"a": [face(0), face(-20)], "b": [face(90)], "c": [face(180)], "d": [face(270)]},
    distractors=[face(20)],
    targets={"decoy": face(135)},
)


def measured(person, angle, released, linked=None, group=None):
    """Every face fools the surrogate, which sees it as the decoy."""
    reading = Reading({SAVED: {} if angle is None else face(angle, 135), "blur": {}})
    second = None if linked is None else Reading({SAVED: face(linked)})
    scores = [score | {"threshold": THRESHOLD} for score in GALLERY.scores(person, reading, second, "decoy", ROLES)]
    looks = {"psnr": 30.0 if released else 20.0, "ssim": None, "faces": 2, "core_seconds": 3.0}
    linked_released = None if linked is None else False
    shared = {"status": "protected" if released else "weak", "target": "decoy", "group": group, "scores": scores}
    return looks | shared | {"released": released, "linked_released": linked_released}


NO_FILE = dict.fromkeys(("psnr", "ssim", "faces", "core_seconds", "linked_released")) | {
    "released": False,
    "scores": [],
}
FACES = [
    measured("a", 15, released=False, linked=10, group="x"),  # matches one of two photos; the distractor is nearer
    measured("b", 140, released=True, linked=300, group="x"),  # is the decoy
    measured("c", 185, released=True, group="y"),  # is still c
    measured("d", None, released=True, linked=270, group="y"),  # is no longer detected
    NO_FILE | {"status": "failed"},
    NO_FILE | {"status": "unusable"},
]


def figure(measure, recogniser="edgeface-xxs", scope="all", group=None, view=SAVED):
    wanted = (measure, scope, group, recogniser, view if recogniser else None)
    columns = ("measure", "scope", "group", "recogniser", "view")
    return next((row for row in figures(FACES) if tuple(map(row.get, columns)) == wanted), None)


@pytest.mark.parametrize(
    ("asked", "value", "n", "undetected"),
    [
        ({"measure": "owner_match"}, 1.5 / 3, 3, 1),
        ({"measure": "owner_match_any"}, 2 / 3, 3, 1),
        ({"measure": "asr"}, 1 / 3, 3, 1),
        ({"measure": "clean_asr"}, 0, 4, 0),
        ({"measure": "rank_1"}, 1 / 3, 3, 1),
        ({"measure": "linked"}, 1 / 2, 2, 1),
        ({"measure": "owner_match", "scope": "released"}, 1 / 2, 2, 1),
        ({"measure": "owner_match", "group": "x"}, 0.5 / 2, 2, 0),
        ({"measure": "owner_match", "view": "blur"}, None, 0, 4),
        ({"measure": "asr", "recogniser": "mobilefacenet"}, 1, 3, 1),
        ({"measure": "released", "recogniser": None}, 3 / 5, 5, 0),
        ({"measure": "psnr", "recogniser": None}, 27.5, 4, None),
        ({"measure": "psnr", "recogniser": None, "scope": "released"}, 30, 3, None),
        ({"measure": "core_seconds", "recogniser": None}, 1.5, 8, None),
    ],
    ids=str,
)
def test_figures_are_those_worked_out_by_hand(asked, value, n, undetected):
    row = figure(**asked)
    assert (row["value"], row["n"], row.get("undetected")) == (pytest.approx(value), n, undetected)


def test_the_interval_counts_people_and_not_pairs():
    row = figure("owner_match")
    assert (row["low"], row["high"]) == pytest.approx((0.1253, 0.8747), abs=1e-4)  # Wilson, at a half of three


def test_a_copy_that_is_held_back_the_second_time_counts_as_no_match():
    def twice(person, angle):
        views = {SAVED: face(45), TWICE: {} if angle is None else face(angle)}
        scores = GALLERY.scores(person, Reading(views, withheld_twice=angle is None), None, None, ROLES)
        return FACES[2] | {"target": None, "scores": [score | {"threshold": THRESHOLD} for score in scores]}

    rows = list(figures([twice("b", 90), twice("c", None), twice("d", None), twice("a", 180)]))
    found = {row["measure"]: (row["value"], row["n"]) for row in rows if row.get("view") == TWICE}
    assert (found["owner_match"], found["withheld"]) == ((0.25, 4), (0.5, 4))
    clean, run = plan_runs(Options())
    (by_group,) = (table for table in Tables({clean: [], run: rows}) if table.title.startswith("By group"))
    assert by_group.rows[0][by_group.header.index("Twice")].startswith("25.0")


def test_a_link_is_released_only_if_both_photos_are():
    assert figure("linked", scope="released") is None


def test_a_surrogate_is_in_no_black_box_table():
    clean, run = plan_runs(Options())
    *black_box, white_box = (table.markdown(False) for table in Tables({clean: [], run: list(figures(FACES))}))
    assert "| age-plus balanced | 33.3 (6-79) |" in black_box[0]
    assert "[4 lost]" in "".join(black_box)
    assert not any("mobilefacenet" in table or "edgeface-xs " in table for table in black_box)
    assert white_box.startswith("**Not black-box") and "100.0 / 0.0" in white_box
