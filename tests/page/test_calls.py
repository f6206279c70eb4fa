import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from klic_lab.errors import KlicError
from klic_lab.page import markup
from klic_lab.page.calls import respond


@pytest.mark.parametrize(
    ("raised", "kind", "words"),
    [
        (KlicError("support", "Not there."), "refused", "Not there."),
        (OSError("x"), "failed", "OSE"),
    ],
)
def test_an_error_comes_back_as_words(monkeypatch, raised, kind, words):
    def fail():
        raise raised

    monkeypatch.setattr(markup, "tree", fail)
    error = json.loads(respond("markup.tree", "{}"))["error"]
    assert error["kind"] == kind and words in error["message"]


def test_links_images_and_html_stay_text():
    text = "[a](b) ![c](d) <script>e</script> <f:g>"
    assert markup.tree(text) == [["p", text]]


def test_blocks_keep_their_structure():
    assert markup.tree("- a&nbsp;`b`\n\n$$x$$\n\n```python\n1\n```") == [
        ["ul", ["li", "a\xa0", ["code", "b"]]],
        ["display", "x"],
        ["pre", "1"],
    ]


@settings(derandomize=True, max_examples=200)
@given(st.text("ab $*_`[]()<>!|-#&;\\\n:"))
def test_any_text_gives_only_texts_and_harmless_tags(text):
    def tags(nodes):
        for node in nodes:
            if not isinstance(node, str):
                yield node[0]
                yield from tags(node[1:])

    assert not {"a", "img", ""} & set(tags(markup.tree(text)))
