"""The report and the live page in a real browser, at a laptop's size and a phone's."""

import itertools
import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from memory.diary import Diary
from views.home import (
    CAFE,
    COUNT,
    ELSEWHERE,
    HOSTILE,
    MISSING,
    MOVED,
    NAMED,
    NEW_PLACES,
    PLACES,
    REFOUND,
    STACK,
    serving,
)

from egomem_ros.geometry import Intrinsics
from egomem_ros.lab.retrieval.filling import fill
from egomem_ros.memory.finder import Finder
from egomem_ros.networks.descriptors import Describer
from egomem_ros.queries import Query
from egomem_ros.records import Thumbnail
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo
from egomem_ros.settings import load_settings

expect = pytest.importorskip("playwright.sync_api").expect
DEMO = Path(__file__).parents[2] / "demo"
# Returns the least contrast of any text on the screen with the first opaque background behind it, as WCAG defines it.
CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (c) => (c < 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const light = (colour) =>
    [0.2126, 0.7152, 0.0722].reduce((sum, weight, n) => sum + weight * linear(channels(colour)[n] / 255), 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return channels(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.data?.trim()) && node.getClientRects().length;
  return Math.min(...[...document.querySelectorAll("body *:not(.frame *)")].filter(hasText).map((node) => {
    const style = getComputedStyle(node);
    const ratio = light(node.ownerSVGElement ? style.fill : style.color) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""
DROPPED = """(bytes) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "photo.jpg"));
  return data;
}"""
ALL_MARKED = "(count) => [...byId('markers').children].reduce((sum, node) => sum + node.item.count, 0) == count"


@pytest.fixture(params=["report", "live"])
def address(request):
    return request.getfixturevalue(request.param)


def card(page, object_id):
    return page.locator(f'#gallery [data-id="{object_id}"]')


def marker(page, object_id):
    return page.locator(f'#markers [data-id="{object_id}"]')


def wait_for_cards(page, ids):
    expect(page.locator("#gallery .card")).to_have_count(len(ids))
    for object_id in ids:
        expect(card(page, object_id)).to_have_count(1)


def centre(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def point_at(page, x, y):
    corner = page.locator("#map").bounding_box()
    page.mouse.click(*np.add(page.evaluate("(at) => map.pixel(at)", [x, y]), (corner["x"], corner["y"])))


def confirm(page, verb, **fields):
    for name, text in fields.items():
        page.fill(f"dialog [name={name}]", text)
    page.locator("dialog").get_by_role("button", name=verb).click()
    expect(page.locator("dialog")).to_be_hidden()


def test_search_finds_what_it_names_and_nothing_else(visit, address):
    page = visit(address)
    card(page, CAFE).click()
    expect(page.locator("#detail")).to_be_visible()
    for text, ids in {
        "object 1": [1],
        "21": [21, 12],
        "cafe": [CAFE],
        "GROSSE dose": [12],
        "moved": [MOVED, REFOUND],
        "#3": [3],
        "missing": [MISSING],
        "present tasse": [NAMED],
        "object 99": [],
        "unverified": [ELSEWHERE],
        "a+(b": [],
    }.items():
        page.fill("#search", text)
        wait_for_cards(page, ids)
    expect(page.locator("#answer")).to_contain_text("No name, label, id or state matches")
    expect(page.locator("#detail")).to_be_hidden()
    expect(page.locator("#markers > *")).to_have_count(0)


def test_moved_things_are_marked_listed_and_drawn_from_where_to_where(visit, address):
    page = visit(address)
    expect(card(page, MOVED).locator(".state")).to_have_text("moved")
    expect(page.locator("#legend")).to_contain_text("from, to")
    page.get_by_role("button", name="Moved 2", exact=True).click()
    expect(page.locator(".marker")).to_have_count(2)
    expect(page.locator("#arrows .arrow")).to_have_count(2)
    card(page, MOVED).click()
    expect(page.locator("#timeline .state")).to_have_text(["Moved 2.9 m", "Appeared"])
    start, tip, end = (
        centre(each) for each in (page.locator(".own circle"), page.locator(".own polygon"), marker(page, MOVED))
    )
    metres = (end - start) * (1, -1) / page.evaluate("map.scale")
    assert metres == pytest.approx(np.subtract(NEW_PLACES[MOVED], PLACES[MOVED])[:2], abs=0.03)
    assert 20 < math.dist(tip, end) < 40  # at the marker's edge
    page.get_by_role("button", name="Changes").click()
    newest = [
        rf"Moved 4.3 m: object {REFOUND}.*\(4.00, 1.00, 1.00\) → \(0.50, 3.50, 1.00\)",
        "Missing: object 10",
        "Missing: object 4",
    ]
    expect(page.locator(".change")).to_have_count(COUNT + 4)
    page.select_option("#period", label="Last day")
    expect(page.locator(".change")).to_have_text(list(map(re.compile, newest)))
    page.get_by_role("button", name="Things", exact=True).click()
    wait_for_cards(page, [REFOUND])


@pytest.mark.parametrize(
    ("size", "address"), [("laptop", "live"), ("phone", "live"), ("phone", "report")], indirect=["address"]
)
def test_the_answer_and_the_map_are_on_one_screen_and_outlast_a_reload(visit, address, size):
    page = visit(address, size)
    parts = "#title", "#summary", "#last-seen rect", "#last-seen svg", "#map", ".flag"
    for chosen in (card(page, COUNT), dot := marker(page, MOVED)):
        if chosen is dot:
            page.get_by_label("Back to the list").click()
            page.get_by_role("button", name="Moved 2", exact=True).click()
        chosen.tap() if size == "phone" else chosen.click()
        for part in (*parts, *["#timeline"] * (size == "laptop")):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    page.locator("#timeline li").last.scroll_into_view_if_needed()
    expect(page.locator("#map")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_label("Zoom out").click()
    page.wait_for_url(re.compile("view="))
    place = centre(page.locator(".flag"))
    page.reload()
    expect(page.locator("#title")).to_have_text(f"object {MOVED}")
    expect(page.locator(".marker").first).to_be_visible()
    assert centre(page.locator(".flag")) == pytest.approx(place, abs=8)
    assert "key" not in page.url
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()


@pytest.mark.parametrize(("size", "least"), [("laptop", 24), ("phone", 32)])
def test_no_marker_hides_another_and_a_stack_can_be_opened(visit, report, size, least):
    page = visit(report, size)
    expect(marker(page, CAFE)).to_be_visible()
    for _ in range(2):  # at first it may hold a neighbour too
        page.evaluate_handle(
            "(id) => [...byId('markers').children].find((node) => node.item.id == id)", STACK[0]
        ).click()
        expect(page.locator("#answer")).to_contain_text("At one spot")
    wait_for_cards(page, STACK)
    page.get_by_role("button", name="All", exact=True).click()
    for _ in range(3):
        boxes = page.locator(".marker").evaluate_all(
            "(all) => all.map((each) => each.getBoundingClientRect().toJSON())"
        )
        assert min(box["width"] for box in boxes) >= least
        for a, b in itertools.combinations(boxes, 2):
            gap = math.dist(*((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in (a, b)))
            assert gap >= (a["width"] + b["width"]) / 2
        page.get_by_label("Zoom out").click()
    page.wait_for_function(ALL_MARKED, arg=28)


def test_the_map_follows_a_finger_and_a_pinch(visit, report):
    page = visit(report, "phone")
    expect(page.locator(".marker").first).to_be_visible()
    touches = page.context.new_cdp_session(page)

    def gesture(*steps):
        for kind, fingers in zip(("touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"), (*steps, ())):
            points = [{"x": x, "y": 150, "id": number} for number, x in enumerate(fingers)]
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    x, scale = page.evaluate("[map.centre[0], map.scale]")
    gesture([100], [140], [180])
    page.wait_for_function("(x) => Math.abs(map.centre[0] - x) < 0.01", arg=x - 80 / scale)
    gesture([150, 200], [135, 215], [125, 225])
    page.wait_for_function("(scale) => Math.abs(map.scale / scale - 2) < 0.01", arg=scale)
    expect(page.locator("#detail")).to_be_hidden()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_a_contrast_of_4_5(visit, live, scheme):
    page = visit(live, color_scheme=scheme)
    card(page, REFOUND).click()
    expect(page.locator("#timeline li")).to_have_count(3)
    assert 4.5 <= page.evaluate(CONTRAST) < 21


def test_names_stay_text_and_maps_and_areas_can_be_chosen(visit, address):
    page = visit(address)
    card(page, NAMED).click()
    expect(page.locator("#title")).to_have_text(f"{HOSTILE} (object {NAMED})")
    expect(page.locator(".flag")).to_have_text(HOSTILE)
    expect(page.locator("#last-seen rect")).to_be_visible()
    assert [float(page.get_attribute("#last-seen rect", name)) for name in ("x", "y", "width", "height")] == [
        25,
        30,
        25,
        30,
    ]
    assert page.title() == "egomem: where things are"
    page.get_by_role("button", name="shelf <b>").click()
    wait_for_cards(page, STACK)
    page.get_by_role("button", name="Show all").click()
    card(page, ELSEWHERE).click()
    expect(page.locator(".marker")).to_have_count(1)
    expect(page.locator("#maps option:checked")).to_have_text("Map 1")


def test_a_doubt_about_a_link_is_shown_beside_the_answer(visit, address):
    page = visit(f"{address}{'&' if '#' in address else '#'}id={MOVED}", "phone")
    expect(page.locator("#doubt")).to_contain_text("Not sure, as it may be the thing last seen at (2.00, 0.00, 1.00)")
    expect(page.locator("#doubt")).to_be_in_viewport(ratio=0.99)


def test_each_correction_reaches_the_file(visit, home, tmp_path):
    file = shutil.copy(home, tmp_path)
    with serving("--memory", file) as address, Finder(load_settings(memory=file)) as finder:

        def stored(object_id):
            return next(iter(finder.find(Query(object_id=object_id)).matches), None)

        def act(object_id, label):
            card(page, object_id).click()
            expect(page.locator("#title")).to_have_text(re.compile(rf"object {object_id}\b"))
            page.locator("#detail").get_by_role("button", name=label).first.click()

        page = visit(address)
        act(20, "Name")
        confirm(page, "Save", name="my keys")
        expect(card(page, 20)).to_contain_text("my keys")
        act(20, "Same as")
        card(page, CAFE).click()
        page.get_by_role("button", name="Merge").click()
        expect(page.locator("dialog [role=alert]")).to_contain_text("remove a name first")
        confirm(page, "Cancel")
        act(20, "Same as")
        marker(page, 21).click()
        confirm(page, "Merge")
        assert (stored(21).object_id, stored(21).name) == (20, "my keys")
        act(MOVED, "Not it")
        confirm(page, "Part them")
        assert stored(MOVED).position == pytest.approx(PLACES[MOVED])
        act(22, "I picked it up")
        confirm(page, "Yes")
        assert stored(22).in_hand
        act(22, "I put it")
        point_at(page, 1.5, 2.5)
        confirm(page, "Save", z="0.7")
        assert stored(22).position == pytest.approx([1.5, 2.5, 0.7], abs=0.03)
        page.get_by_role("button", name="Name an area").click()
        point_at(page, 1.2, 2.2)
        point_at(page, 1.8, 2.8)
        confirm(page, "Save", name="desk")
        assert stored(22).areas == ("desk",)
        page.locator("#area-names").get_by_role("button", name="desk").click()
        page.get_by_role("button", name="Remove").click()
        confirm(page, "Remove")
        assert stored(22).areas == ()
        act(23, "Ignore")
        expect(card(page, 23)).to_have_count(0)
        assert stored(23).ignored
        page.get_by_role("button", name="Stop ignoring").click()
        act(23, "Forget")
        confirm(page, "Forget")
        expect(card(page, 23)).to_have_count(0)
        assert stored(23) is None


def test_the_page_follows_a_writer_and_is_asked_by_words_and_photos(visit, tmp_path):
    with Diary(file := tmp_path / "memory.db") as diary, serving("--memory", file) as address:
        page = visit(address)
        expect(page.locator("#things")).to_contain_text("Nothing has been seen yet")
        isolator, describer = Isolator(diary.settings.perception), Describer(diary.settings.perception)
        (view,) = describer.views(isolator.cut_out(read_photo((DEMO / "query.jpg").read_bytes()))[:1], 1.0)
        diary.show({1: (2, 0, 1)}, 10, views={1: view}, pictured=True)
        wall = Thumbnail(
            Intrinsics(40, 30, 25, 25, 19.5, 14.5), np.zeros((30, 40, 3), np.uint8), np.full((30, 40), 3.0)
        )
        diary.show({2: (3, 1, 1)}, 10, pictured=True, thumbnail=wall)
        diary.memory.name(2, "lunch box")
        expect(page.locator(".marker")).to_have_count(2)
        expect(page.locator("#ground .camera")).to_have_count(1)
        page.reload()
        expect(page.locator("#relief")).to_be_visible()
        assert page.evaluate("map.relief.bounds") == pytest.approx([3, -2.34, 3, 2.34], abs=0.2)
        page.locator("#camera").get_by_label("lunch box (object 2)").click()
        page.get_by_role("button", name="Rename").click()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("dialog [role=alert]")).to_contain_text("is being written by another egomem")
        confirm(page, "Cancel")
        diary.memory.close()

        page.fill("#search", "Where did I leave my lunch box?")
        page.keyboard.press("Enter")
        expect(page.locator("#title")).to_have_text("lunch box (object 2)")
        expect(page.locator("#summary")).to_be_visible()
        expect(page.locator("#summary")).to_contain_text("Lunch box is")
        transfer = page.evaluate_handle(DROPPED, list((DEMO / "query.jpg").read_bytes()))
        page.dispatch_event("#map", "drop", {"dataTransfer": transfer})
        expect(page.locator("#title")).to_have_text("object 1")
        page.set_input_files("#photo", DEMO / "truth.json")
        expect(page.locator("#answer")).to_contain_text("image")
        page.set_input_files("#photo", DEMO / "stranger.jpg")
        expect(page.locator("#answer")).to_contain_text("Not seen")
        expect(page.locator("#detail")).to_be_hidden()
        wait_for_cards(page, [])
        page.get_by_role("button", name="Watch for it").click()
        confirm(page, "Save", name="stranger")
        expect(page.locator("#awaited")).to_contain_text("Watching for stranger")
    expect(page.locator("#trouble")).to_contain_text("does not answer")


def test_a_large_memory_is_loaded_a_part_at_a_time(visit, tmp_path):
    fill(load_settings(memory=(file := tmp_path / "memory.db")), 2000, views=1, indexed=False)
    with serving("--memory", file) as address:
        page = visit(address)
        expect(page.locator("#things-pager")).to_contain_text("of 2,000")
        page.wait_for_function(ALL_MARKED, arg=2000)
        assert page.evaluate("map.marks.points.length") <= 500
        loaded = page.evaluate("performance.getEntriesByType('resource').map((each) => each.encodedBodySize)")
        assert len(loaded) < 100 and max(loaded) < 60_000
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#things-pager")).to_contain_text("61")
        page.fill("#search", "object 7")
        card(page, 7).click()
        expect(page.locator(".flag")).to_be_in_viewport()
