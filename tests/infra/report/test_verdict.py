"""The top of the page: what it tells a reader who goes no further."""

import html
import re
from dataclasses import replace
from datetime import UTC, datetime

import agefm
from agefm.infra.audit.full import audit
from agefm.infra.dest.decisions import Decision, Decisions
from agefm.infra.report.page import write_report
from agefm.infra.storage import open_storage
from tests.infra.audit.results import FIRST, SECOND, Result, face, protected
from tests.infra.report.test_browser import add_nights
from tests.infra.report.test_page import words
from tests.support.runs import HELD_OUT, fill, night


def parts(dest):
    """The headline, and the words of each section by its id."""
    write_report(str(dest))
    page = open_storage(dest).read("report.html").decode()
    found = re.findall(r'<section[^>]* id="(\w+)">(.*?)</section>', page, re.DOTALL)
    found.append(("headline", re.search("<h1.*?</h1>", page, re.DOTALL)[0]))
    return {name: html.unescape(words(text)) for name, text in found}


def test_the_headline_gives_what_still_matches_and_the_rest_accounts_for_every_file(tmp_path):
    result = Result(tmp_path).run({"first": FIRST, "second": SECOND})
    said = parts(result.dest)
    assert said["headline"] == (
        "5 photos to publish. An independent recogniser still matches 1 of 3 changed faces (33.3%)."
    )
    assert "no face was found: copied on request. The faces found in the copies: 3 changed" in said["published"]
    assert re.findall(r"(\d+) (\w+)", said["kept"]) == [("1", "held"), ("1", "could"), ("1", "skipped")]
    assert "1 in 100" in said["meaning"]
    assert "the faces that still match" in said["next"]
    assert "CC BY-NC-SA 4.0 (non-commercial) edgeface_xs_q.pt, edgeface_xxs_q.pt" in said["terms"]
    assert "Not audited yet" in said["next"]
    audit(result.dest)
    assert "Run agefm audit" not in parts(result.dest)["next"]


def test_the_headline_takes_the_worst_independent_recogniser(tmp_path):
    one = face()
    second = replace(one.scores[-1], recogniser="other", original_similarity=0.9)
    photos = {"a.png": protected(replace(one, scores=(*one.scores, second)), one)}
    result = Result(tmp_path).run({"first": photos})
    said = parts(result.dest)
    assert "still matches 1 of 1 changed face (100%)" in said["headline"]
    assert "leaves out the 1 other face in the copies. Among them are changed faces" in said["meaning"]


def test_it_does_not_claim_a_check_or_an_error_rate_that_there_was_not(tmp_path):
    fill(tmp_path, "a.jpg")
    night(tmp_path, pack="builtin")
    said = parts(tmp_path / "out")
    assert said["headline"] == "1 photo to publish. No independent recogniser has checked it."
    assert "This is not known" in said["meaning"]
    night(tmp_path, pack="standard", thresholds={HELD_OUT: 0.9})
    said = parts(tmp_path / "out")
    assert "matches none of 1 changed face" in said["headline"]
    assert "set by hand" in said["meaning"]
    assert "1 in 100" not in said["meaning"]


def test_a_drop_in_protection_is_said_at_the_top(result):
    add_nights(result, [20, 150])
    write_report(result.dest)
    assert "Protection has dropped" in result.storage.read("report.html").decode().partition("</header>")[0]


def test_each_choice_of_settings_is_given_with_the_photos_that_it_made(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg", "titled.jpg", "weak.jpg")
    night(tmp_path, max_side=1600, seed=1)
    night(tmp_path, keep_captions=True)
    _, most, rest = parts(tmp_path / "out")["settings"].split("For ")
    assert re.match("2 published photos .* at most 1,600 pixels .* So do captions.* seed = 1", most)
    assert re.match("1 published photo .* Captions and keywords stay", rest)


def test_it_says_who_decided_what_and_counts_no_left_face_as_protected(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg", "c.jpg", "d.jpg", "e.jpg", "view.jpg")
    night(tmp_path)
    dest = tmp_path / "out"
    agefm.decide(dest, "a.jpg", "withhold", by="Ann", note="<b>No consent")
    agefm.decide(dest, "b.jpg", "leave", face=0, by="Ann")
    agefm.decide(dest, "c.jpg", "cover", face=0, by="Bo")
    agefm.decide(dest, "view.jpg", "release", by="Bo")
    agefm.decide(dest, "d.jpg", "withhold", by="Cy")
    agefm.decide(dest, "d.jpg", "clear", by="Cy")
    assert "apply the decisions on 4 photos" in parts(dest)["next"]
    night(tmp_path)
    said = parts(dest)
    assert said["headline"].endswith("none of 2 changed faces. 1 face is left recognisable on purpose.")
    assert "2 changed, and passed the check 1 covered 1 left recognisable" in said["published"]
    assert "1 withheld by a person's decision" in said["kept"]
    assert "Ann : 1 photo withheld, 1 face left alone. Bo : 1 photo released, 1 face covered." in said["decisions"]
    assert "Photo withheld a.jpg <b>No consent" in said["decisions"]
    assert "Cy" not in said["decisions"]
    assert "decisions" not in said["next"]
    (tmp_path / "in/a.jpg").write_text("another photo")
    night(tmp_path)
    assert "Decide again on 1 photo" in parts(dest)["next"]


def test_a_copy_that_is_against_a_decision_or_decisions_that_cannot_be_read_stop_publishing(result):
    assert parts(result.dest)["headline"].startswith("5 photos to publish")
    digest = result.source.sha256("a.png", len(result.source.read("a.png")))
    # Only the row, as when `agefm decide` dies before it has removed the copy.
    Decisions(result.storage).add([Decision("a.png", "withhold", digest, None, None, "Ann", datetime.now(UTC))])
    assert parts(result.dest)["headline"].startswith("Do not publish yet")
    (file,) = result.storage.walk("manifest/decisions/")
    result.storage.write(file.name, b"not Parquet")
    said = parts(result.dest)
    assert said["headline"].startswith("Do not publish yet")
    assert "cannot be read" in said["decisions"]
