"""The Python in the page and the boxes around it: what it fetches, forgets, survives and says."""

import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import klic_lab as kl
from klic_lab.exercises import load
from tests.site.answering import PATIENCE, answer, box, open_exercises, press, run
from tools.browser import serve, visit

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build/html"
PAGE = "exercises/04-sandwich/04-sandwich.html"
TOTAL = load("04-sandwich", "").total
TAILS = ["1", "2", "2", "4"]


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert errors == []


def is_python(url):
    return any(part in url for part in ("vendor/python", "python-worker", ".whl"))


def test_reading_fetches_no_python_and_answering_stays_on_the_site(page, address):
    asked = []
    page.context.on("request", lambda request: asked.append(request.url))
    open_exercises(page, address, "04-sandwich")
    tails = box(page, "tails")
    tails.get_by_role("button", name="Hint").click()
    expect(tails.locator(".klic-hints > *")).to_have_count(1)
    assert not any(map(is_python, asked))

    assert answer(tails, *TAILS)[0] == "right"
    assert [urlsplit(url).path.endswith(".wasm") for url in asked].count(True) == 1
    assert all(url.startswith((address, "data:", "blob:")) for url in asked)


def test_the_keyboard_is_enough_and_the_work_survives_a_reload_until_cleared(page, address):
    open_exercises(page, address, "04-sandwich")
    tails = box(page, "tails")
    tails.get_by_label("thresholds, entry 1 of 4").focus()
    page.keyboard.type("1\n4/2\n2,0\nSqrt(16)\n")
    expect(tails.get_by_role("status").filter(has_text="Python…")).to_be_visible()
    right = tails.get_by_role("status").filter(has_text="Right.")
    expect(right).to_contain_text("Read as", timeout=PATIENCE)
    for key in ("Tab", "Tab", "Enter", "Tab", "Enter"):  # past Check, to the hint and the pad
        page.keyboard.press(key)
    page.keyboard.type("for i in (1, 2):\nprint(i)")
    box(page, "report").get_by_role("textbox").fill("Three <b>objections</b>")

    open_exercises(page, address, "04-sandwich")
    expect(right).to_be_visible()
    expect(tails.get_by_label("entry 2 of 4")).to_have_value("4/2")
    expect(tails.locator("[aria-live] > *")).to_have_count(1)
    expect(tails.locator("textarea")).to_have_value("for i in (1, 2):\n    print(i)")
    expect(box(page, "report").get_by_role("textbox")).to_have_value("Three <b>objections</b>")
    expect(page.locator(".klic-total")).to_have_text(f"2 of {TOTAL:g} points")
    tails.get_by_label("entry 2 of 4").fill("3")
    expect(tails.locator(".klic-verdict.stale")).to_be_visible()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear my answers").click()
    for _ in range(2):
        expect(page.locator(".klic-total")).to_have_text(f"0 of {TOTAL:g} points")
        expect(tails.get_by_label("entry 2 of 4")).to_have_value("")
        open_exercises(page, address, "04-sandwich")


@pytest.mark.parametrize(
    "stored",
    [
        "{",
        "null",
        '{"fields": [1, {}], "code": 3, "hints": 99, "result": {"status": "right"}}',
        '{"fields": "x", "hints": -1, "result": {"status": "right", "edition": 1,'
        ' "verdict": [], "reading": []}}',
    ],
)
def test_junk_in_storage_is_passed_over(page, address, stored):
    page.add_init_script(
        f"Storage.prototype.getItem = (k) => k.startsWith('klic') ? {stored!r} : null"
    )
    open_exercises(page, address, "04-sandwich")
    expect(page.locator(".klic-total")).to_have_text(f"0 of {TOTAL:g} points")
    expect(box(page, "tails").get_by_label("entry 1 of 4")).to_have_value("")


def test_without_storage_answers_are_still_checked(page, address):
    page.add_init_script("""for (const name of ["getItem", "setItem", "removeItem"]) {
        const usual = Storage.prototype[name];
        Storage.prototype[name] = function (key, value) {
            if (key.startsWith("klic")) throw new DOMException("", "SecurityError");
            return usual.call(this, key, value);
        };
    }""")
    open_exercises(page, address, "04-sandwich")
    expect(page.locator(".klic-opening")).to_contain_text("not saving")
    assert answer(box(page, "tails"), *TAILS)[0] == "right"


def test_the_pad_has_the_data_and_neither_it_nor_a_runaway_harms_the_judge(page, address):
    page.clock.install()
    open_exercises(page, address, "04-sandwich")
    broods = box(page, "broods")
    counts = kl.datasets.nitrofen()[["brood1", "brood2", "brood3"]].to_numpy()
    broods.get_by_text("Show broods").click()
    expect(broods.get_by_role("group", name="broods", exact=True)).to_contain_text(
        " ".join(map(str, counts[-1]))
    )
    assert run(broods, "broods.sum()") == f"{counts.sum()}\n"
    assert "no scipy here" in run(broods, "from scipy import stats")
    assert run(broods, "from numpy import *\nma.sum(arange(4))") == "6\n"

    for end in (
        broods.get_by_role("button", name="Stop").click,
        lambda: page.clock.run_for(95_000),
    ):
        run(broods, "1")
        broods.locator("textarea").fill("while True: pass")
        broods.get_by_role("button", name="Run").click()
        expect(broods.get_by_role("button", name="Stop")).to_be_visible()
        end()
        expect(broods.locator(".klic-output")).to_contain_text("topped")
    expect(broods.locator(".klic-output")).to_contain_text("still running after 60 seconds")

    working = """
import klic_lab.exercises.questions as judge
judge.Question.rule = None
r, m = broods - broods.mean(), broods.mean()
three_errors = np.sqrt([150 * m, (r**2).sum(), 50 / 49 * (r.sum(1) ** 2).sum()]) / 150
"""
    assert "three_errors = " in run(broods, working)
    broods.get_by_role("button", name="Use as my answer").click()
    expect(broods).to_have_attribute("data-status", "right", timeout=PATIENCE)
    model_based = float(broods.get_by_label("entry 1 of 3").input_value())
    assert model_based == pytest.approx(np.sqrt(counts.mean() / 150))


def test_the_checkers_own_time_limits_hold(page, address):
    open_exercises(page, address, "04-sandwich")
    code = "from klic_lab.checker.deadline import attempt\n"
    code += "def spin():\n    while True: pass\nprint(attempt(0.05, spin))"
    assert run(box(page, "tails"), code) == "None\n"


def test_an_answered_page_is_accessible_and_prints_without_controls(page, address):
    open_exercises(page, address, "04-sandwich")
    markup = "<img src=x>"
    assert markup in answer(box(page, "assemble"), f"1 ? {markup}", "2")[1]
    assert answer(box(page, "tails"), *TAILS)[0] == "right"
    assert (
        answer(box(page, "rounding"), "+".join(f"a^{i}" for i in range(30)), "1", "2")[0] == "wrong"
    )
    assert answer(box(page, "any-model"), "covariance = lambda s, h: h[0]")[0] == "wrong"
    assert markup in run(box(page, "broods"), f"print('{markup}' * 30)\n1/0")
    box(page, "rounding").get_by_role("button", name="Hint").click()
    page.evaluate("document.querySelectorAll('article details').forEach(d => d.open = true)")
    page.evaluate(r"""klic.show(document.querySelector(".klic-hints"), [["math", String.raw
        `\href{x}{a} \class{own}{b} \style{top:9em}{c}\mmlToken{mi}[href="x" class="own"]{d}`]])""")
    assert page.locator(".klic-question :is(img, a, [href], .own, [style*='9em'])").count() == 0

    page.add_script_tag(path=ROOT / "node_modules/axe-core/axe.min.js")
    page.add_script_tag(path=Path(__file__).with_name("faults.js"))
    page.add_style_tag(content="* { transition: none !important; }")
    for theme in ("light", "dark"):
        page.evaluate(f"document.documentElement.dataset.theme = '{theme}'")
        for check in ("sidewaysScroll", "overhang", "accessibility"):
            assert page.evaluate(f"faults.{check}()") == []

    page.emulate_media(media="print")
    assert page.locator("article :is(button, input, textarea):visible").count() == 0
    for kept in ("def covariance(scores, hessians)", "z = 1.96"):
        expect(page.locator("article pre:visible").filter(has_text=kept)).to_have_count(1)


def test_a_page_opened_from_a_file_says_how_to_serve_it(page):
    visit(page, (SITE / PAGE).as_uri())
    expect(page.locator(".klic-opening")).to_contain_text("make serve")
    tails = box(page, "tails")
    press(tails, "Check")
    expect(tails.locator(".klic-notice")).to_contain_text("opened from a file")
    tails.get_by_role("button", name="Hint").click()
    expect(tails).to_contain_text("Hint 1 of")


def test_a_failed_download_is_explained_and_tried_again(page, tmp_path):
    for part in ("_static", "exercises"):
        (tmp_path / part).symlink_to(SITE / part)
    with serve(tmp_path) as address:
        open_exercises(page, address, "04-sandwich")
        tails = box(page, "tails")
        press(tails, "Check")
        expect(tails.locator(".klic-notice")).to_contain_text(".whl: 404")
        shutil.copy(next(SITE.glob("*.whl")), tmp_path)
        assert answer(tails, *TAILS)[0] == "right"


def test_a_site_built_without_python_says_so(page, address):
    def without_files(route):
        html = route.fetch().text()
        start = html.index('data-files="') + len('data-files="')
        bare = html[:start] + json.dumps({}) + html[html.index('"', start) :]
        route.fulfill(body=bare, content_type="text/html")

    page.route(address + PAGE, without_files)
    open_exercises(page, address, "04-sandwich")
    expect(page.locator(".klic-opening")).to_contain_text("Install npm")
