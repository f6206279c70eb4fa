"""The whole book as a PDF."""

import re

import pytest
from pypdf import PdfReader

from tools.pdf import ROOT, TARGET

CHAPTERS = sorted((ROOT / "book/chapters").glob("*.md"))
TITLES = [re.search(r"^# (.*)", path.read_text("utf-8"), re.M)[1] for path in CHAPTERS]


@pytest.fixture(scope="module")
def book():
    return PdfReader(TARGET)


def letters(text):
    """Extraction loses and invents spaces, and typesetting curls the apostrophes."""
    return re.sub(r"[\W_]", "", text.replace("ﬁ", "fi").replace("ﬀ", "ff").replace("ﬂ", "fl"))


def bookmarks(outline):
    for item in outline:
        yield from bookmarks(item) if isinstance(item, list) else [item]


@pytest.mark.parametrize("title", [*TITLES, "Atlas", "Bibliography"])
def test_contents_and_bookmarks_give_the_page_that_bears_the_title(book, title):
    mark = next(
        mark for mark in bookmarks(book.outline) if letters(mark.title).endswith(letters(title))
    )
    number = book.get_destination_page_number(mark) + 1
    text = letters(book.pages[number - 1].extract_text())
    assert letters(title) in text[:80] and str(number) in (text[:3] + text[-3:])
    contents = letters("".join(page.extract_text() for page in book.pages[1:7]))
    assert f"{letters(title)}{number}" in contents


def test_every_cross_reference_leads_to_a_page(book):
    links = [note.get_object() for page in book.pages for note in page.get("/Annots", ())]
    inner = {link["/Dest"] for link in links if "/Dest" in link}
    assert len(inner) > 300 and inner <= book.named_destinations.keys()
    assert not [link for link in links if "127.0.0.1" in link.get("/A", {}).get("/URI", "")]


def test_proofs_are_unfolded_and_nothing_is_a_bitmap(book):
    marks = [mark for mark in bookmarks(book.outline) if "Fixed regressors" in mark.title]
    first = book.get_destination_page_number(marks[0])
    pages = book.pages[first : first + 5]
    assert "Lindeberg" in "".join(page.extract_text() for page in pages)
    assert not [image for page in pages for image in page.images]


def test_the_first_page_of_the_site_offers_it(address, browser, book):
    page = browser.new_page()
    page.goto(f"{address}book/index.html")
    link = page.get_by_role("link", name="the whole book as a PDF")
    assert page.request.get(link.evaluate("link => link.href")).body() == TARGET.read_bytes()
    assert f"{len(book.pages)} pages" in page.locator("#pdf").inner_text()
    page.close()
