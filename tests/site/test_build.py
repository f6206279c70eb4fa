"""What the build refuses and what its settings do, on a tiny book with the real settings."""

import nbformat
import pytest

from tests.site.tiny_book import SECRET, build, cell

QUOTING = cell("x = -2 / 3;", "remove-cell") + '\nIt is {eval}`f"{x:.2f}"`.'


def downloaded_prose(folder):
    return nbformat.read(folder / "_build/html/_sources/book/page.ipynb", 4).cells[1].source


def published(folder):
    files = (path for path in (folder / "_build/html").rglob("*") if path.is_file())
    return "".join(path.read_text("latin-1") for path in files if "_static" not in path.parts)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (cell("assert 1 + 1 == 3, 'wrong formula'", "remove-cell"), "wrong formula"),
        (cell("import warnings; warnings.warn('careful')"), "stderr was found"),
        (cell("1") + "\nIt is {eval}`undefined`.", "NameError"),
        (cell("import matplotlib.pyplot as plt; plt.plot([1]);"), "no alt text"),
    ],
    ids=["hidden assert in the last cell", "warning", "quoted value", "alt text"],
)
def test_build_fails_on(tmp_path, text, complaint):
    result = build(tmp_path, text)
    assert result.returncode != 0
    assert complaint in result.stderr


def test_default_build_quotes_values_and_has_no_solutions_or_launch_button(tmp_path):
    result = build(tmp_path, QUOTING + r" See {prf:ref}`thm-4` in {numref}`ch-4`: $\E\Vert$.")
    assert result.returncode == 0, result.stderr
    expected = r"It is −0.67. See Theorem 5.1 in Chapter 5: $\operatorname{E}\Vert$."
    assert expected in downloaded_prose(tmp_path)
    assert SECRET not in published(tmp_path)
    assert "mybinder" not in published(tmp_path)


def test_settings_publish_the_solutions_and_a_launch_button(tmp_path):
    result = build(
        tmp_path, QUOTING, repository="https://github.com/owner/name", publish_solutions=True
    )
    assert result.returncode == 0, result.stderr
    assert SECRET in published(tmp_path)
    assert "It is −0.67." in downloaded_prose(tmp_path)
    launch = "gh/owner/name/main?urlpath=lab/tree/_build/html/_sources/book/page.ipynb"
    assert launch in published(tmp_path)
