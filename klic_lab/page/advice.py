"""The library's messages, for a reader who has a form and no Python."""

import re

# Advice about the arguments of a call, and what takes its place on the page.
_ADVICE = {
    r", and give a name of several letters a range in domain=": ", and use one letter for a symbol",
    r', as in solve_for="\w+"': ", in the field “Solve for”",
    r"in solve_for=": "in “Solve for”",
    r"solve_for= takes .*": "“Solve for” takes a name such as theta, or several with commas.",
    r"Give the ranges in domain=": "State the ranges on a first line, as in 0 < p < 1",
    r", so pass it in laws=": "",
    r" Use project for numbers[^.]*\.": "",
    r"\boo\b": "∞",
}


def for_page(sentence: str) -> str:
    """A message without what only a caller of the library could act on."""
    for advice, instead in _ADVICE.items():
        sentence = re.sub(advice, instead, sentence)
    return sentence
