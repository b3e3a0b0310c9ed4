import shutil

import pytest
from reported import HOSTILE

CHROMIUM = shutil.which("chromium")
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a report at a phone's width. It may log nothing, ask for nothing and never scroll sideways."""
    page, events, visited = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.set_default_timeout(10_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda found: events.append(repr(found)))
    page.on("request", lambda request: events.append(request.url))

    def go(result):
        visited.append((result.folder / "report.html").as_uri())
        page.goto(visited[-1])
        return page

    yield go
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    assert events == visited
    page.close()


def listed(page):
    return sorted(page.locator(".case:visible .id").all_text_contents())


def test_filters_keep_the_panels_that_match_all_of_them(visit, evidence):
    page = visit(evidence)
    assert (listed(page), page.locator(".panel:visible").count()) == (["0<b>", "1<b>"], 3)
    page.select_option("[name=level]", "0.5")
    page.select_option("[name=outcome]", "correct")
    assert listed(page) == ["0<b>"]
    assert page.locator(".panel:visible del").all_text_contents() == [f"{HOSTILE} yearly"]
    assert page.locator(".panel:visible .chance").all_text_contents() == ["Paris 60%", f"{HOSTILE} 30%"]
    page.select_option("[name=level]", "0")
    assert (listed(page), page.inner_text("#count")) == ([], "Matching: 0 of the 2 here.")
    page.select_option("[name=outcome]", "")
    page.fill("[type=search]", "FAIR1")
    page.press("[type=search]", "Enter")
    assert listed(page) == ["1<b>"]


def test_hostile_text_stays_text(visit, evidence, persistence):
    page = visit(evidence)
    for place in (".text", "del", ".reply q", ".chance bdi"):
        assert any(HOSTILE in text for text in page.locator(place).all_text_contents()), place
    assert page.locator("img, b, i, main script").count() == 0
    page = visit(persistence)
    assert HOSTILE in page.locator(".case summary bdi").all_text_contents()
    assert page.locator("img").count() == 0


def test_a_long_list_of_conversations_grows_on_request(visit, recovery):
    page = visit(recovery)
    assert (len(listed(page)), page.locator(".panel:visible h4").all_text_contents()) == (12, ["evidence-restored"])
    page.click("#more")
    assert (len(listed(page)), page.is_visible("#more")) == (14, False)
    page.select_option("[name=outcome]", "correct")
    assert listed(page) == []


def test_figures_follow_the_theme_and_print_is_light_and_unfolded(visit, evidence):
    page = visit(evidence)

    def ink(**media):
        page.emulate_media(**media)
        return page.locator("svg text").first.evaluate("text => getComputedStyle(text).fill")

    light, dark, printed = ink(color_scheme="light"), ink(color_scheme="dark"), ink(media="print")
    assert light == printed != dark
    page.set_viewport_size({"width": 700, "height": 1000})  # A4, within its margins
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("table:visible").count() == page.locator("table").count() > 1
