"""A student at an exercise page."""

from playwright.sync_api import expect

from tools.browser import visit

PATIENCE = 180_000  # milliseconds, on a busy machine


def open_exercises(page, address, name):
    page.set_default_timeout(PATIENCE)
    visit(page, f"{address}exercises/{name}/{name}.html")


def box(page, name):
    return page.locator(f'.klic-question[data-name="{name}"]')


def press(question, label):
    """Press a button, and wait until Python has answered."""
    button = question.get_by_role("button", name=label, exact=True)
    button.dispatch_event("click")
    expect(button).not_to_have_attribute("aria-disabled", "true", timeout=PATIENCE)


def answer(question, *texts):
    """Fill a box and check it. Returns the verdict's status and its words."""
    if ticks := question.locator(".klic-options input").all():
        for tick in ticks:
            tick.set_checked(tick.get_attribute("value") in texts)
    else:
        for place, text in enumerate(texts):
            question.locator(".klic-field").nth(place).fill(text)
    press(question, "Check")
    verdict = question.locator(".klic-verdict:not(.stale)")
    return verdict.get_attribute("data-status"), verdict.text_content()


def run(question, code):
    """What some code prints in a question's pad."""
    toggle = question.get_by_role("button", name="Python pad")
    if toggle.get_attribute("aria-expanded") == "false":
        toggle.click()
    question.locator(".klic-pad textarea").fill(code)
    press(question, "Run")
    return question.locator(".klic-output").text_content()
