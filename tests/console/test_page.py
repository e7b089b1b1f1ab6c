"""The page in a real browser, on a running `serve`."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from linewarden.access.credentials import Credentials
from linewarden.access.security import Security
from linewarden.archive.store import FolderStore
from linewarden.console.api.gallery import PAGE
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.shadow import candidate
from linewarden.preprocess.decode import encode_png
from linewarden.quality.reviews import Reviews
from linewarden.quality.shadow_report import shadow_report
from support.access import grant
from support.browser import mark, open_console, part_on_show, review_parts
from support.toy import HEIGHT, SPOT, WIDTH, bad_png, good_image, good_png, toy_recipe, toy_view
from support.toy_classes import BLUE, RED, scene, tinted, toy_class_recipe
from support.waiting import eventually

pytestmark = pytest.mark.slow

AWKWARD = "../<script>alert(1)</script><img src=x onerror=alert(2)> \"'`%s%25 &a=b#? 瓶子"


def spotted(score):
    """A frame to which the toy recipe gives about this score. Its threshold is 5."""
    image = good_image()
    x, y, width, height = SPOT
    image[y : y + height, x : x + width] = round(25.5 * score)
    return encode_png(image)


def ids_listed(page):
    return page.locator(".card .id")


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "data" / "archive")


def test_the_lines_follow_the_plant_with_no_reload(page, serve, send, recipe):
    served = serve(recipe)
    open_console(page, served.url)
    expect(page.get_by_text("No parts yet")).to_be_visible()
    send(served, "filler", {"1": good_png(), "2": good_png(), "3": good_png(), "4": bad_png()})
    send(served, "filler", {"5": good_png()}, tags={"challenge": "chip"})
    line = page.get_by_role("article", name="filler")
    expect(page.locator(".alarm")).to_contain_text("challenge chip passed")
    expect(line).to_contain_text("Yield75.0%")
    line.get_by_role("link", name="surface anomaly").click()
    expect(page.get_by_role("heading", name="Parts")).to_be_visible()
    expect(ids_listed(page)).to_have_text(["4"])


def test_rejects_are_reviewed_by_keyboard_across_pages(page, serve, send, recipe, store):
    served = serve(recipe)
    verdicts = send(served, "filler", {str(n): bad_png() for n in range(PAGE + 1)})
    served.caught_up(PAGE + 1)
    open_console(page, served.url, "parts", review="none")
    page.locator(".card").nth(PAGE - 2).dispatch_event("click")
    assert part_on_show(page) == "2"
    page.keyboard.press("n")
    page.keyboard.type("c, f and e")
    page.keyboard.press("Enter")
    for name, next_part in ("false_reject", "1"), ("confirm", "0"):
        mark(page, name)
        expect(page.locator("#part h2")).to_have_text(next_part)
    page.keyboard.press("e")  # a reject is no escape
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("button", name="Confirm")).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("Escape")
    expect(page.locator(".card:focus")).to_contain_text("Confirmed")

    reviews = filter(None, map(Reviews(store).of, verdicts))
    assert [(each.part_id, each.mark, each.note) for each in reviews] == [
        ("1", "confirm", ""),
        ("2", "false_reject", "c, f and e"),
    ]
    assert served.get("lines")["lines"][0]["outcomes"]["not_ok"] == PAGE + 1


def test_a_part_shows_each_view_with_its_heat_and_its_boxes_in_place(page, serve, send, pair):
    served = serve(pair)
    send(served, "filler", {"A7": {"top": good_png(), "side": bad_png()}})
    open_console(page, served.url, "parts", part=served.caught_up(1)["A7"]["id"])
    frame, heat = page.get_by_alt_text("View side"), page.get_by_alt_text("Heat map")
    expect(heat).to_be_visible()
    expect(page.locator("aside")).to_contain_text(pair.version)
    expect(page.locator(".check")).to_contain_text("10 threshold 7")

    widths = []
    for key in "0z":
        page.keyboard.press(key)
        whole, box = frame.bounding_box(), page.locator(".box").bounding_box()
        scale = whole["width"] / WIDTH
        place = box["x"] - whole["x"], box["y"] - whole["y"], box["width"], box["height"]
        assert [each / scale for each in place] == pytest.approx(SPOT, abs=0.1)
        assert whole["height"] / scale == pytest.approx(HEIGHT, abs=0.1)
        assert heat.bounding_box() == whole
        widths.append(whole["width"])
    assert widths[1] > widths[0]
    page.keyboard.press("h")
    expect(heat).to_be_hidden()
    page.keyboard.press("1")
    expect(page.get_by_alt_text("View top")).to_be_visible()
    expect(page.locator(".box")).to_have_count(0)


@pytest.mark.parametrize(
    ("kind", "rules", "good", "bad", "defect"),
    [
        (
            "detect",
            {"bolt": {"count": 1}},
            scene((BLUE, 64, 32, 16, 16)),
            scene((RED, 16, 16, 16, 16)),
            "scratch",
        ),
        ("classify", {}, tinted(0, 0, 1), tinted(0.7, 0.1, 0.2), "crack"),
    ],
)
def test_raw_frames_and_checks_with_classes_show_on_every_page(
    page, serve, send, tmp_path, kind, rules, good, bad, defect
):
    served = serve(toy_class_recipe(tmp_path / kind, kind, classes=rules))
    send(served, "filler", {"good": good, "bad": bad})
    served.caught_up(2)
    open_console(page, served.url, line="filler")
    expect(page.locator(".pareto").first).to_contain_text(defect)
    expect(page.locator("part-thumbnail img")).to_be_visible()
    page.locator(".card").click()
    expect(page.locator(".box.failing")).to_contain_text(defect)
    expect(page.get_by_role("button", name="Heat map")).to_be_disabled()
    open_console(page, served.url, "thresholds")
    expect(page.get_by_role("row", name="Reject rate")).to_contain_text("50.00%")
    expect(page.get_by_text("only an estimate")).to_have_count(len(rules))


def test_another_threshold_is_set_beside_the_reviews(page, serve, send, recipe):
    served = serve(recipe)
    scores = {"low": 3, "missed": 4.6, "dust": 5.4, "chip": 6, "unseen": 6.4, "crack": 9}
    send(served, "filler", {name: spotted(score) for name, score in scores.items()})
    marks = {"missed": "escape", "dust": "false_reject", "chip": "confirm"}
    review_parts(page, served.url, "filler", marks)
    open_console(page, served.url, "thresholds")
    for trial, (rejects, false_rejects, escapes), changed in [
        ("4.5", "510", ["missed"]),
        ("5.5", "301", ["dust"]),
        ("7", "102", ["unseen", "chip", "dust"]),
    ]:
        page.get_by_role("spinbutton").fill(trial)
        page.keyboard.press("Enter")
        expect(ids_listed(page)).to_have_text(changed)
        cells = page.locator("tr:has(small) td:not(:last-child)")
        expect(cells).to_have_text(["4", rejects, "1", false_rejects, "1", escapes])
    expect(page.locator(".notice")).to_contain_text("1 reject that nobody has reviewed would pass")


def test_a_candidate_s_disagreements_are_reviewed_where_they_are_shown(
    page, serve, send, recipe, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(candidate, "NICENESS", 1)  # or it starves behind other tests
    view = toy_view(surface={"kind": "anomaly", "model": "toy", "threshold": 4})
    stricter = toy_recipe(tmp_path / "stricter", views={"top": view}, deadline_ms=30_000)
    served = serve(recipe)
    with RecipeAdmin(served.address) as admin:
        admin.start_shadow(admin.push(stricter.folder))
    send(served, "filler", {"good": good_png(), "faint": spotted(4.5), "bad": bad_png()})
    eventually(lambda: shadow_report(store, stricter.version).compared == 3)
    served.caught_up(3)
    open_console(page, served.url, "rollout")
    expect(page.locator(".log")).to_contain_text("Shadow toy")
    expect(page.locator(".shadow")).to_contain_text("Rejects to review1")
    page.locator(".card").click()
    expect(page.get_by_alt_text("View top")).to_be_visible()  # though it was not sampled
    mark(page, "escape")
    page.keyboard.press("Escape")
    expect(page.locator(".shadow")).to_contain_text("Escapes caught1")
    expect(page.locator(".notice")).to_contain_text("no known defect")
    review_parts(page, served.url, "filler", {"bad": "confirm"})
    open_console(page, served.url, "rollout")
    expect(page.locator(".notice")).to_contain_text(f"recipes activate {stricter.version}")


def test_what_users_write_stays_text(page, serve, send, recipe, store):
    served, line = serve(recipe), "<b>线 &line=/.."
    (verdict,) = send(served, line, {AWKWARD: bad_png()}, tags={f"k={AWKWARD}": AWKWARD})
    send(served, line, {"plain": good_png()}, tags={"challenge": AWKWARD})
    served.caught_up(2)
    open_console(page, served.url)
    expect(page.locator(".alarm")).to_contain_text(AWKWARD)
    page.get_by_role("link", name=line, exact=True).click()
    expect(page.locator("h1")).to_have_text(line)

    page.keyboard.press("/")
    page.keyboard.type("%")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Parts")
    expect(ids_listed(page)).to_have_text([AWKWARD])
    page.locator(".card").click()
    assert part_on_show(page) == AWKWARD
    page.get_by_label("Note").fill(AWKWARD)
    page.get_by_label("Kind of defect").fill("<i>裂纹</i>")
    page.keyboard.press("Enter")
    mark(page, "confirm")
    expect(page.locator(".said")).to_have_text(AWKWARD)
    expect(page.locator(".past bdi")).to_have_text("<i>裂纹</i>")
    page.get_by_title("Every part with this tag").click()
    expect(page.get_by_title("Remove this filter")).to_contain_text(f"k={AWKWARD}")
    expect(ids_listed(page)).to_have_text([AWKWARD])
    assert Reviews(store).of(verdict).note == AWKWARD


def test_signing_in_puts_the_token_in_no_url_and_no_cookie(page, serve, send, recipe, tmp_path):
    tokens = tmp_path / "tokens.yaml"
    mes, reader = grant(tokens, "mes", "inspect"), grant(tokens, "ann", "read", lines=["mine"])
    served = serve(recipe, token=reader, security=Security(tokens=tokens))
    for line in ("other", "mine"):
        send(served, line, {f"{line}-1": bad_png()}, Credentials(mes))
    served.caught_up(1)
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{served.url}/#parts")
    for token, objection in ("x" * 30, "token is wrong"), (mes, "lacks the role read"):
        page.locator("#token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(objection)
    open_console(page, served.url, "parts", reader)
    expect(ids_listed(page)).to_have_text(["mine-1"])
    page.locator(".card").click()
    expect(page.get_by_alt_text("View top")).to_be_visible()
    expect(page.locator(".reviewing")).to_contain_text("needs the role administer")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#token")).to_be_visible()
    assert not any(reader in url for url in urls) and not page.context.cookies()


def test_a_page_on_another_port_can_neither_look_nor_review(
    browser, serve, send, recipe, store, stack, tmp_path
):
    served = serve(recipe)
    (verdict,) = send(served, "filler", {"bad": bad_png()})
    part = f"{served.url}/api/parts/{served.caught_up(1)['bad']['id']}"
    eventually(lambda: served.http.get(f"{part}/views/0/frame").is_success)
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text(f'<img src="{part}/views/0/frame">')
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    site = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
    Thread(target=site.serve_forever, args=(0.05,)).start()
    stack.callback(site.shutdown)

    page = stack.enter_context(browser.new_page())
    page.goto(f"http://127.0.0.1:{site.server_port}/")
    expect(page.locator("img")).to_have_js_property("naturalWidth", 0)
    tries = """url => Promise.allSettled([
        fetch(url).then(response => response.text()),
        ...["cors", "no-cors"].map(mode => fetch(url + "/reviews", {
            method: "POST", mode, body: '{"mark": "false_reject"}',
            headers: {"content-type": "application/json"},
        })),
    ]).then(results => results.map(result => result.status))"""
    assert page.evaluate(tries, part) == ["rejected"] * 3
    assert Reviews(store).of(verdict) is None
