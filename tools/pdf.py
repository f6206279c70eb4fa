"""Print the built site as one book: make pdf"""

import re
import shutil
from dataclasses import dataclass
from html import escape
from io import BytesIO
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import yaml
from bs4 import BeautifulSoup, Tag
from pypdf import PdfReader, PdfWriter

from tools.browser import A4_TEXT_AREA, chromium, serve, visit

ROOT = Path(__file__).parents[1]
SITE = ROOT / "_build/html"
TARGET = ROOT / "_build/when-the-model-is-wrong.pdf"
FIRST_PAGE = "/book/index.html"
PLACE_FOR_LINK = re.compile(r'(<p id="pdf" class="site-only">).*?(</p>)')
SITE_ONLY = {"/book/reference/api.html", "/genindex.html"}


@dataclass
class Entry:
    """A line of the contents, and a bookmark: a part (level 0), a page (1) or a section (2)."""

    level: int
    title: str  # as HTML
    anchor: str


def read(address: str) -> BeautifulSoup:
    return BeautifulSoup((SITE / address[1:]).read_text("utf-8"), "html.parser")


def anchor(address: str, fragment: str = "") -> str:
    """An id that is unique across the pages."""
    return re.sub(r"\W", "-", f"{address[1:]}-{fragment}", flags=re.ASCII)


def parts(home: BeautifulSoup) -> dict[str, list[str]]:
    """The pages of each part, as the site's sidebar lists them."""
    found = {"": [FIRST_PAGE]}
    for caption in home.select("nav.bd-links p.caption"):
        links = caption.find_next_sibling("ul").select("li.toctree-l1 > a")
        addresses = [urljoin(FIRST_PAGE, link["href"]) for link in links]
        found[caption.get_text().strip()] = [name for name in addresses if name not in SITE_ONLY]
    return found


def article(address: str, printed: set[str]) -> Tag:
    """A page's text, whose links lead to places in the one document."""
    text = read(address).select_one("article.bd-article")
    for unwanted in text.select(".headerlink, .site-only, script, source, .toctree-wrapper"):
        unwanted.decompose()
    for frame in text.select(".klic-slider img[style*='display:none']"):
        frame.decompose()
    for element in text.select("[id]"):
        element["id"] = anchor(address, element["id"])
    for image in text.select("img:not([src^='data:'])"):
        image["src"] = urljoin(address, image["src"])
    for link in text.select("a[href]"):
        url = urlsplit(urljoin(address, link["href"]))
        if url.path in printed and not url.scheme:
            link["href"] = f"#{anchor(url.path, url.fragment)}"
        elif not url.scheme:
            link.unwrap()
    text.name, text.attrs = "div", {"class": "printed-page", "id": anchor(address)}
    return text


def entries(text: Tag, address: str) -> list[Entry]:
    sections = text.select("h2") if "/chapters/" in address else []
    title = "Introduction" if address == FIRST_PAGE else text.h1.decode_contents()
    return [Entry(1, title, text["id"])] + [
        Entry(2, heading.decode_contents(), heading.parent["id"]) for heading in sections
    ]


def front_matter(config: dict, subtitle: str, contents: list[Entry]) -> str:
    lines = "".join(
        f'<li class="level-{entry.level}"><a href="#{entry.anchor}"><span>{entry.title}</span>'
        f"{'<span class=page-number>0</span>' * bool(entry.level)}</a></li>"
        for entry in contents
    )
    return (
        f'<div class="title-page"><h1>{escape(config["title"])}</h1><p>{escape(subtitle)}</p>'
        f"<p>{escape(config['author'])}</p>"
        f"<p>© {config['copyright']}. {config['html']['extra_footer']}</p></div>"
        f'<div class="printed-page printed-contents"><h1>Contents</h1><ol>{lines}</ol></div>'
    )


def assemble(config: dict) -> tuple[str, list[Entry]]:
    """The whole book as one page of the site, and its contents."""
    home = read(FIRST_PAGE)
    plan = parts(home)
    printed = {address for addresses in plan.values() for address in addresses}
    texts, contents = [], []
    for part, addresses in plan.items():
        if part:
            contents.append(Entry(0, escape(part), anchor(addresses[0])))
        for address in addresses:
            texts.append(article(address, printed))
            contents += entries(texts[-1], address)
    subtitle = texts[0].select_one(".subtitle").extract().get_text().strip()
    texts[0].h1.string = contents[0].title
    body = home.select_one("article.bd-article")
    body.clear()
    body.extend([BeautifulSoup(front_matter(config, subtitle, contents), "html.parser"), *texts])
    home.head.append(home.new_tag("style"))
    home.head.contents[-1].string = Path(__file__).with_name("pdf.css").read_text("utf-8")
    return str(home), contents


def page_numbers(pdf: PdfReader) -> dict[str, int]:
    return {
        name.lstrip("/"): pdf.get_destination_page_number(place) + 1
        for name, place in pdf.named_destinations.items()
    }


def print_book(html: str) -> tuple[PdfReader, PdfReader]:
    """The book; then its front matter alone, with the page numbers now filled in."""
    with serve(SITE) as site, chromium() as browser:
        page = browser.new_page(viewport=A4_TEXT_AREA)
        address = urljoin(site, FIRST_PAGE)
        page.route(address, lambda route: route.fulfill(body=html, content_type="text/html"))
        visit(page, address)

        def printed() -> PdfReader:
            return PdfReader(BytesIO(page.pdf(prefer_css_page_size=True, print_background=True)))

        book = printed()
        page.evaluate(
            """numbers => {
                document.querySelectorAll(".printed-contents ~ *").forEach(text => text.remove());
                for (const box of document.querySelectorAll(".page-number"))
                    box.textContent = numbers[box.parentElement.hash.slice(1)];
            }""",
            page_numbers(book),
        )
        return book, printed()


def publish(pages: int) -> None:
    """Put the PDF on the site, and its link in the place that the first page keeps for it."""
    shutil.copy(TARGET, SITE)
    link = f'<a href="../{TARGET.name}">the whole book as a PDF</a>'
    size = f"{pages} pages, {TARGET.stat().st_size / 1e6:.0f} MB"
    home = SITE / FIRST_PAGE[1:]
    offer = rf"\1For paper or an e-reader, there is {link} ({size}).\2"
    home.write_text(PLACE_FOR_LINK.sub(offer, home.read_text("utf-8")), "utf-8")


def main() -> None:
    config = yaml.safe_load((ROOT / "_config.yml").read_text("utf-8"))
    html, contents = assemble(config)
    pdf, front = print_book(html)
    book, numbers, parents = PdfWriter(clone_from=pdf), page_numbers(pdf), {}
    # Chromium may break pages differently each time, so only these pages' ink is replaced.
    for page, numbered in zip(book.pages[: len(front.pages)], front.pages, strict=True):
        page.replace_contents(None)
        page.merge_page(numbered)
    for entry in contents:
        title = re.sub(r"\\[()]", "", BeautifulSoup(entry.title, "html.parser").get_text())
        parents[entry.level] = book.add_outline_item(
            title=title,
            page_number=numbers[entry.anchor] - 1,
            parent=parents.get(entry.level - 1),
            is_open=not entry.level,
        )
    book.add_metadata({"/Title": config["title"], "/Author": config["author"]})
    book.page_mode = "/UseOutlines"
    book.write(TARGET)
    publish(len(book.pages))
    print(f"{TARGET.relative_to(ROOT)} has {len(book.pages)} pages.")


if __name__ == "__main__":
    main()
