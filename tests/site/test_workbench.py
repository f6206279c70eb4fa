"""The workbench in Chromium. One page serves most tests, so that Python starts only once."""

from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tools.browser import visit

ROOT = Path(__file__).parents[2]
PAGE = "book/workbench.html"
NARROW = {"width": 360, "height": 740}
PATIENCE = 30_000
# A Poisson fitted to a geometric has J = 1 − p.
LINK = "?model=Poisson&truth=Geometric&truth.p=1%2F4#derive"


@pytest.fixture(scope="module")
def page(browser, address):
    """The workbench on a phone in the dark, as a lecturer's link opens it."""
    page = browser.new_page(viewport=NARROW, color_scheme="dark")
    page.set_default_timeout(PATIENCE)
    troubles = []
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("request", lambda r: r.url.startswith((address, "blob:")) or troubles.append(r.url))
    visit(page, address + PAGE + LINK)
    page.wait_for_selector("#derive-message > *", timeout=4 * PATIENCE)
    page.add_script_tag(path=ROOT / "node_modules/axe-core/axe.min.js")
    page.add_script_tag(path=Path(__file__).with_name("faults.js"))
    yield page
    page.close()
    assert not troubles


def announces(page, name, words):
    expect(page.locator(f"#{name}-message[role=status]")).to_contain_text(words, timeout=PATIENCE)


def formulas(page, selector):
    """As a screen reader is given them."""
    return page.locator(f"{selector} mjx-assistive-mml").all_text_contents()


def fields(page):
    return {name: value for name, (value,) in parse_qs(urlsplit(page.url).query).items()}


def open_address(page, **chosen):
    """What a link to this address does, without starting Python again."""
    page.evaluate(
        "query => { history.pushState(null, '', query); dispatchEvent(new Event('popstate')); }",
        f"?{urlencode(chosen)}",
    )


def faults(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")
    checks = ("rawTex", "mathErrors", "sidewaysScroll", "overhang", "accessibility")
    return [fault for check in checks for fault in page.evaluate(f"faults.{check}()")]


def test_a_link_shows_its_steps_and_the_address_follows_the_choice(page):
    announces(page, "derive", "Derived")
    assert "J=34" in formulas(page, "#derive-tool .steps")
    expect(page.locator("#derive-tool .steps li").first).to_be_in_viewport()

    page.get_by_label("The truth’s family").focus()
    page.keyboard.type("Binomial")
    for keys in ("Tab", "5", "Tab", "q", "Enter"):
        page.keyboard.press(keys)
    expect(page.locator("#derive-tool .statement")).to_contain_text("Binomial")
    announces(page, "derive", "Derived")
    assert "J=1−q5q" in formulas(page, "#derive-tool .steps")
    assert fields(page) == {
        "model": "Poisson", "truth": "Binomial", "truth.trials": "5", "truth.p": "q"
    }  # fmt: skip
    assert not faults(page)

    page.go_back()
    expect(page.locator("#derive-tool .statement")).to_contain_text("Geometric")
    expect(page.locator("[name='truth.p']:enabled")).to_have_value("1/4")
    page.go_forward()
    expect(page.locator("#derive-tool .statement")).to_contain_text("Binomial")


def test_a_pair_that_needs_scipy_says_so_and_its_long_formulas_can_be_read(page):
    open_address(page, model="Gamma", truth="LogNormal")
    announces(page, "derive", "SciPy")
    expect(page.locator("#derive-tool pre")).to_contain_text("kl.project(model, truth)")
    assert not faults(page)
    assert page.locator("#derive-tool div.math .scrolls").count() <= 2


def test_a_typed_density_that_is_none_is_told_so_in_its_field(page):
    page.get_by_role("link", name="two typed densities").press("Enter")
    announces(page, "derive", "Derived")
    assert "θg=65" in formulas(page, "#derive-tool .steps")
    density = page.locator("[name='truth.density']")
    density.fill("x(1-x)")
    page.get_by_role("button", name="Derive").press("Enter")
    announces(page, "derive", "integrates to 0.1666667, not 1")
    expect(density).to_be_focused()
    expect(density).to_have_attribute("aria-invalid", "true")
    expect(page.locator("#derive-tool .steps")).to_have_count(0)


@pytest.mark.parametrize("text", ["<img src=x>", r"$\href{javascript:1}{a}$ **b**"])
def test_what_an_address_holds_stays_text(page, text):
    open_address(page, model="Normal", truth="Normal", **{"truth.mean": text})
    announces(page, "derive", "cannot be read")
    expect(page.locator("[name='truth.mean']:enabled")).to_have_value(text)
    expect(page.locator("#derive-tool :is(img, a, strong, pre)")).to_have_count(0)
    open_address(page)
    expect(page.locator("#derive-message")).to_be_empty()


@pytest.mark.parametrize(
    ("example", "line"), [("this score", 3), ("this variance", 2), ("this estimate, in LaTeX", 3)]
)
def test_each_example_of_working_has_its_slip_marked(page, example, line):
    page.get_by_role("link", name=example).press("Enter")
    announces(page, "working", f"Line {line} does not follow")
    expect(page.locator(".lines li").nth(line - 1)).to_contain_text("does not follow")
    expect(page.locator(".lines li.faulty")).to_have_count(1)


def test_working_asks_for_its_unknown(page):
    page.get_by_label("Your working").fill("a t^2 = b t\nt (a t - b) = 0")
    page.keyboard.press("Control+Enter")
    announces(page, "working", "Say which of a, b, t")
    page.keyboard.type("t\n")
    announces(page, "working", "Every line follows")
    assert not faults(page)


def test_a_drill_by_keyboard(page):
    open_address(page, drill="2")  # a Poisson with log-mean θ, under a geometric
    expect(page.locator("#drill-tool .statement")).to_be_focused(timeout=PATIENCE)
    page.keyboard.press("Tab")
    page.keyboard.type("log(1/p)\n")
    announces(page, "theta", "Right")
    for key in ("Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    page.keyboard.type("(1-p)/p^2\n")
    announces(page, "I", "comes from the second derivative")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("[data-question=I] [aria-live] > *")).to_contain_text(["Hint 1 of 2"])
    page.get_by_text("The working", exact=True).press("Enter")
    assert formulas(page, "#drill-tool .steps")[-1] == "J=1−pp2"
    assert not faults(page)

    page.emulate_media(media="print")
    expect(page.locator("article :is(button, select, textarea):visible")).to_have_count(0)
    expect(page.locator("#drill-tool .steps")).to_be_visible()
    page.emulate_media(media="screen")

    page.get_by_role("button", name="Another pair").press("Enter")
    expect(page.locator("#drill-tool .statement")).to_contain_text("Laplace")
    assert fields(page) == {"drill": "3"}
    expect(page.locator("#drill-tool :is(.klic-verdict, .klic-hints) > *")).to_have_count(0)
    expect(page.locator("#drill-tool .steps")).to_be_hidden()


def test_reading_fetches_no_python_and_paper_has_no_controls(browser, address):
    page, fetched = browser.new_page(), []
    page.on("request", lambda request: fetched.append(request.url))
    visit(page, address + PAGE)
    page.keyboard.press("End")
    page.wait_for_load_state("networkidle")
    assert not page.workers and not [url for url in fetched if "vendor/python" in url]
    page.emulate_media(media="print")
    expect(page.locator("article :is(button, input, select, textarea):visible")).to_have_count(0)
    page.close()


def test_from_a_file_each_tool_says_how_to_serve_the_site(browser):
    page = browser.new_page()
    visit(page, (ROOT / "_build/html" / PAGE).as_uri() + LINK)
    for name in ("derive", "working", "drill"):
        announces(page, name, "make serve")
    page.close()
