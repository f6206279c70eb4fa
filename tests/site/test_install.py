"""From the site to a running notebook, in a Python that has only a Jupyter kernel."""

import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen
from zipfile import ZipFile

import nbclient
import nbformat
import pytest
from bs4 import BeautifulSoup

from tests.site.tiny_book import ROOT, build, cell
from tools.browser import serve

SITE = ROOT / "_build/html"
EXERCISES = sorted(str(path.relative_to(SITE)) for path in SITE.glob("exercises/*/*.html"))
ANSWER = """bread = np.linalg.inv(lab.given.I_hat)
lab.check("assemble", np.sqrt(np.diag(bread @ lab.given.J_hat @ bread) / lab.given.n))"""
NEEDS_MORE = """import os, sys
import statsmodels.api
import klic_lab as kl
os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.defpath
!klic-lab release --help
kl.fit(kl.Poisson, [1728, 1730]).params"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", "ipykernel"], check=True)
    kernel = folder / "kernels/python3/kernel.json"
    kernel.parent.mkdir(parents=True)
    command = [str(folder / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel.write_text(json.dumps({"argv": command, "display_name": "", "language": "python"}))
    return folder


@pytest.fixture
def run(environment, tmp_path, monkeypatch):
    """Run a notebook in an empty folder, where the library is not installed, for its outputs."""
    subprocess.run([environment / "bin/pip", "uninstall", "--yes", "klic-lab"], check=True)

    def outputs(notebook):
        monkeypatch.setenv("JUPYTER_PATH", str(environment))
        notebook.cells.append(nbformat.v4.new_code_cell("print(kl.__file__)"))
        nbclient.execute(notebook, cwd=str(tmp_path), timeout=900)
        assert notebook.cells[-1].outputs[0].text.startswith(str(environment))
        return json.dumps([each.get("outputs") for each in notebook.cells])

    return outputs


def linked(address, text):
    """The address of the link with this text."""
    page = BeautifulSoup(urlopen(address), "html.parser")
    return urljoin(address, page.find("a", string=text)["href"])


def notebook_at(address):
    return nbformat.reads(urlopen(address).read().decode(), as_version=4)


def test_an_exercise_installs_from_the_wheel_beside_it_and_checks_an_answer(address, run, tmp_path):
    page = f"{address}exercises/04-sandwich/04-sandwich.html"
    wheel = linked(page, "this wheel")
    (tmp_path / Path(wheel).name).write_bytes(urlopen(wheel).read())
    notebook = notebook_at(linked(page, "download this notebook"))
    notebook.cells.append(nbformat.v4.new_code_cell(ANSWER))
    assert run(notebook).count("**Right.**") == 1


def test_a_page_installs_from_the_address_of_the_site(run, tmp_path_factory):
    book = tmp_path_factory.mktemp("book")
    with serve(book) as address:
        site = f"{address}_build/html/"
        assert build(book, cell(NEEDS_MORE), site=site).returncode == 0
        outputs = run(notebook_at(f"{site}_sources/book/page.ipynb"))
    assert "1729" in outputs and "--with-published" in outputs


@pytest.mark.parametrize("page", EXERCISES)
def test_an_exercise_is_its_blank_notebook_after_one_line(address, page):
    first, *rest = notebook_at(linked(address + page, "download this notebook")).cells
    wheel = next(SITE.glob("*.whl"))
    assert first.source.splitlines()[1:] == [f"%pip install --quiet {wheel.name}"]
    assert rest == nbformat.read(ROOT / page.replace(".html", ".ipynb"), as_version=4).cells
    instructions = BeautifulSoup(urlopen(linked(address + page, "instructions")), "html.parser")
    assert first.source in instructions.get_text()


def test_the_wheel_has_no_master_and_no_bank():
    names = ZipFile(next(SITE.glob("*.whl"))).namelist()
    notebooks = {Path(name).name for name in names if name.endswith(".ipynb")}
    assert notebooks == {"blank.ipynb", "blank-0.1.0.ipynb"}
    assert not [name for name in names if name.endswith("/bank.py")]
