"""The archivist's job, done in a browser."""

import pytest

from agefm.infra.dest.decisions import Decisions
from agefm.infra.review.queues import Hit
from agefm.infra.storage import open_storage
from tests.infra.review.conftest import ODD_NAME
from tests.support.results import consistent, published

expect = pytest.importorskip("playwright.sync_api").expect
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
NOTE = "<script>alert(1)</script><b>Mother</b> asked"


class Tab:
    def __init__(self, page):
        self.page, self.at = page, page.locator

    def settle(self):
        self.page.wait_for_selector("body[aria-busy=false]")
        assert self.at("#error").text_content() == ""

    def click(self, *selectors):
        for selector in selectors:
            self.page.click(selector)
            self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def search(self, text):
        self.press("/")
        self.page.keyboard.type(text)
        self.press("Enter")

    def drag(self, side, start, end):
        """In shares of the picture."""
        box, mouse = self.at(f"#{side} img").bounding_box(), self.page.mouse
        for (x, y), button in ((start, mouse.down), (end, mouse.up)):
            mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
            button()
        self.settle()

    @property
    def name(self):
        return self.at("#name").text_content()


@pytest.fixture
def visit(browser, serve, school):
    """Fails on a script's error, on a dialog, and on a request to any other address."""
    pages, faults = [], []

    def opened(device=DESKTOP, **options):
        address = str(serve(school / "out", **options).base_url)
        pages.append(page := browser.new_page(**device))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog))
        page.on("request", lambda request: request.url.startswith((address, "blob:")) or faults.append(request.url))
        page.goto(address)
        (tab := Tab(page)).settle()
        return tab

    yield opened
    for page in pages:
        page.close()
    assert faults == []


def decided(school):
    return [(one.path, one.action, one.box) for one in Decisions(open_storage(school / "out")).all]


def test_an_archivist_finishes_the_archive(school, visit):
    tab = visit()
    assert tab.name == "class/weak.jpg"
    tab.click("#original .box", "[name=cover]", "[name=done]")
    assert tab.name == "class/broken.jpg"
    tab.click("[name=done]", "#empty button")
    assert tab.name == "grounds/Schülerin.tif"
    tab.drag("original", (0.7, 0.8), (0.5, 0.2))
    expect(tab.at("#faces")).to_have_text("+1 Added")
    tab.click("[name=done]", "[name=release]", "#empty button")
    tab.page.fill("#note", "Left the school")
    tab.click("[name=withhold]")
    assert "play/stubborn.jpg" not in published(school / "out")
    tab.click("#empty button", "#copy .box", "[name=leave]", "[name=done]", "#empty button")
    assert tab.name == "play/marked.jpg"
    tab.click("#faces button", "[name=strengthen]")
    assert "play/marked.jpg" not in published(school / "out")
    expect(tab.at("#queues b")).to_have_text(["done"] * 4 + ["2 left", "2 left", "2 left"])

    tab.click("text=Apply to 5 photos")
    expect(tab.at("#run span")).to_have_text("Applying: 0 of 5 photos done.", timeout=120_000)
    (school / "go").touch()
    expect(tab.at("#run span")).to_contain_text("Applied.", timeout=120_000)
    tab.settle()
    assert (tab.name, tab.at("#apply").text_content()) == ("play/marked.jpg", "Nothing to apply")
    expect(tab.at("#copy figcaption")).to_have_text("Published copy")
    expect(tab.at("#copy img")).to_have_js_property("naturalWidth", 100)
    expect(tab.at("#queues [name=decided]")).to_have_text("Decided 5 left")
    rows = consistent(school / "out")
    assert {path: row["status"] for path, row in rows.items()} == {
        **dict.fromkeys(("class/weak.jpg", "grounds/Schülerin.tif", "play/marked.jpg", ODD_NAME), "protected"),
        **dict.fromkeys(("grounds/lawn.jpg", "play/statue.jpg"), "released"),
        **{"play/stubborn.jpg": "withheld", "class/broken.jpg": "failed"},
    }
    assert rows["play/stubborn.jpg"]["reason"] == "Ms Okafor withheld it. Left the school"
    assert rows["grounds/Schülerin.tif"]["changes"] == ["decided: add 100,20,140,80"]


def test_the_end_of_apply_leaves_someone_who_has_worked_on_where_they_are(school, visit):
    tab = visit(agefm=("sh", "-c", f"until [ -e '{school}/go' ]; do sleep 0.05; done"))
    tab.press("f", "c")
    tab.click("#apply", "#queues [name=doubtful]")
    (school / "go").touch()
    expect(tab.at("#run span")).to_have_text("Applied. 1 photo still to apply.", timeout=60_000)
    tab.settle()
    assert tab.name == "play/statue.jpg"


def test_the_keyboard_alone_and_undo(school, visit):
    tab, face = visit(), (0, 0, 50, 50)
    tab.press("n", "u")
    assert tab.name == "class/weak.jpg"
    expect(tab.at("#queues [name=withheld]")).to_have_text("Withheld 2 left")
    tab.search("play/")
    tab.press("c", "Control+c", "f", "c", "l", "u")  # no face is chosen for the first
    expect(tab.at("#faces")).to_have_text("0 To be covered")
    tab.press("u", "ArrowRight", "w")
    assert tab.name == "play/stubborn.jpg"
    tab.press("Control+z")
    assert tab.name == "play/statue.jpg"
    expect(tab.at("#undo")).to_be_disabled()
    tab.press("a", "ArrowRight", "ArrowRight", "Shift+ArrowUp", "a")
    *before, (_, action, (left, top, right, bottom)) = decided(school)
    assert before == [
        *(("play/marked.jpg", action, face) for action in ("cover", "leave", "cover", "clear")),
        *(("play/statue.jpg", action, None) for action in ("withhold", "clear")),
    ]
    assert action == "add" and left + right > 200 and bottom - top > right - left


def test_a_key_held_down_or_a_double_click_decides_once(school, visit):
    tab = visit()
    tab.click("#queues [name=look]")
    for _ in range(3):
        tab.page.keyboard.down("w")
        tab.settle()
    tab.page.keyboard.up("w")
    for count in (1, 2):
        tab.at("[name=withhold]").dispatch_event("click", {"detail": count})
        tab.settle()
    assert [path for path, *_ in decided(school)] == ["play/marked.jpg", "play/stubborn.jpg"]


def test_boxes_fit_a_smaller_copy_at_every_zoom(school, visit):
    tab = visit()
    tab.search("marked")
    widths = []
    for keys in ((), ("z",), ("z", "f", "+", "+")):
        tab.press(*keys)
        for side in ("original", "copy"):
            image, box = (tab.at(f"#{side} {part}").bounding_box() for part in ("img", ".box"))
            place = [box["x"] - image["x"], box["y"] - image["y"], box["width"], box["height"]]
            assert place == pytest.approx([0, 0, image["width"] / 4, image["height"] / 2], abs=1)
        widths.append(image["width"])
    assert widths[1] == 200 and widths[2] == pytest.approx(widths[0] * 1.6**2, abs=1)
    tab.at("#original .pane").evaluate("pane => pane.scrollTo(120, 0)")
    expect(tab.at("#copy .pane")).to_have_js_property("scrollLeft", 120)
    tab.press("z")
    tab.drag("copy", (0.5, 0.5), (0.75, 1.2))
    assert decided(school) == [("play/marked.jpg", "add", (100, 50, 150, 100))]


def test_on_a_phone_names_and_notes_stay_text_and_a_missing_original_is_said_so(school, visit):
    (school / "in" / ODD_NAME).unlink()
    tab = visit(PHONE)
    tab.search("onerror")
    assert tab.name == ODD_NAME
    expect(tab.at("#original p")).to_contain_text("The original is missing")
    tab.page.tap("#copy .box")
    tab.page.fill("#note", NOTE)
    tab.page.tap("[name=leave]")
    tab.settle()
    tab.page.tap("#history summary")
    expect(tab.at("#history q")).to_have_text(NOTE)
    expect(tab.at("#about")).to_contain_text(NOTE)
    assert (tab.at("img").count(), tab.at("script").count()) == (2, 1)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    for button in tab.at("#actions button, header button:visible").all():
        expect(button).to_be_in_viewport(ratio=1)


def test_a_finger_draws_a_box_only_after_asking_to(school, visit):
    tab = visit(PHONE)
    tab.search("lawn")
    screen = tab.page.context.new_cdp_session(tab.page)

    def swipe():
        tab.at("#original img").scroll_into_view_if_needed()
        box = tab.at("#original img").bounding_box()
        for type, share in (("touchStart", 0.25), ("touchMove", 0.4), ("touchMove", 0.5)):
            point = {"x": box["x"] + share * box["width"], "y": box["y"] + share * box["height"]}
            screen.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": [point]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        tab.settle()

    swipe()
    tab.click("#add")
    swipe()
    expect(tab.at("#faces")).to_have_text("+1 Added")
    assert decided(school) == [("grounds/lawn.jpg", "add", (50, 25, 100, 50))]


def test_what_find_found_opens_first_with_its_face_chosen_and_leaves_no_trace(school, visit):
    before = sorted(school.rglob("*"))
    tab = visit(found=[Hit("play/statue.jpg", (2, 1, 51, 49), 4, 5), Hit("play/marked.jpg")])
    assert tab.name == "play/statue.jpg"
    expect(tab.at("#why")).to_contain_text("Likely this person: 4 of 5")
    expect(tab.at("#original .box.chosen")).to_be_visible()
    tab.press("n")
    expect(tab.at("#why")).to_contain_text("could not be searched")
    expect(tab.at("#queues [name=found]")).to_have_text("This person 1 left")
    assert sorted(school.rglob("*")) == before
