"""A line in TeX, with its terms and brackets as they were typed.

The TeX is made from the tree, so it shows how the line was read, and holds no command of the
writer's own.
"""

import re

from klic_lab.checker import names

from .tree import Node

BREAK = "\n"  # where a long line may wrap
SIGNS = {"≠": r"\ne", "<": r"\lt", "≤": r"\le", ">": r"\gt", "≥": r"\ge", "∝": r"\propto"}
SIGNS |= {"≈": r"\approx", "∈": r"\in", "~": r"\sim", "⊥": r"\perp", "±": r"\pm", "∓": r"\mp"}
SIGNS |= {"⇒": r"\Rightarrow\;", "→": r"\to", "gap": r"\quad", "given": r"\mid", "|": r"\mid"}
SIGNS |= {"‖": r"\,\|\,"}
SIGNS |= {"⦃": r"\{", "⦄": r"\}", ",": r",\;", ";": r";\;"}
_NAMES = {"oo": r"\infty", "EulerGamma": r"\gamma", "True": r"\text{otherwise}"}
_FUNCTIONS = {"gamma": r"\Gamma", "digamma": r"\psi", "Phi": r"\Phi", "phi": r"\phi", "beta": "B"}
_FUNCTIONS |= {"log10": r"\log_{10}", "log2": r"\log_2", "indicator": r"\mathbf{1}"}
_FUNCTIONS |= {"Max": r"\max", "Min": r"\min", "Sum": r"\sum", "Product": r"\prod"}
_FUNCTIONS |= {"Integral": r"\int", "Limit": r"\lim"}
_AROUND = {"floor": (r"\lfloor", r"\rfloor"), "ceiling": (r"\lceil", r"\rceil"), "Abs": ("|", "|")}
_CLOSING = {"(": ")", "[": "]", "⦃": "⦄"}
_WHOLE = {"name", "entry", "ordered", "number", "call", "applied", "bars", "norm"}
_WHOLE |= {"group", "list", "matrix"}
_TALL = ("fraction", "over", "derivative", "binomial")


def tex(node: Node) -> str:
    """The node in TeX, with ``BREAK`` where it may wrap."""
    first = node.parts[0] if node.parts else node
    match node.kind:
        case "number":
            return re.sub(r"[eE]\+?(.+)", r" \\times 10^{\1}", node.text)
        case "name" | "keyword":
            return _NAMES.get(node.text) or names.tex(node.text)
        case "entry" | "ordered":
            index = ",".join(map(_whole, node.parts))
            index = f"({index})" if node.kind == "ordered" else index
            return f"{{{names.tex(node.text)}}}_{{{index}}}"
        case "group" if node.text == "{" and first.kind not in ("sum", "signed", "relation"):
            return tex(first)
        case "group":
            opening = node.text if node.text in _CLOSING else "("
            return _bracketed(node, tex(first), opening, _CLOSING[opening])
        case "list":
            ends = node.text if node.text != "{}" else "()"
            return _bracketed(node, _items(node), *ends)
        case "signed":
            return f"{SIGNS.get(node.text, node.text)} {tex(first)}"
        case "sum":
            return f"{BREAK}{{}}".join(map(tex, node.parts))
        case "times":
            return rf"{{}}\cdot {tex(first)}"
        case "product":
            *others, last = node.parts
            return f" {BREAK}{{}}".join([*map(_closed, others), tex(last)])
        case "fraction" | "binomial":
            command = "frac" if node.kind == "fraction" else "binom"
            return rf"\{command}{{{_whole(first)}}}{{{_whole(node.parts[1])}}}"
        case "power":
            return f"{_base(first)}^{{{_whole(node.parts[1])}}}"
        case "transpose":
            return rf"{_base(first)}^{{\top}}"
        case "factorial":
            return _base(first) + node.text
        case "bars" | "norm":
            bar = "|" if node.kind == "bars" else r"\|"
            return rf"\left{bar}{_whole(first)}\right{bar}"
        case "call" | "applied":
            return _call(node)
        case "primed":
            return _call(first, "'" * int(node.text))
        case "over":
            return _over(node)
        case "derivative":
            return _derivative(node)
        case "evaluated":
            ends = "".join(
                f"{m}{{{_whole(e)}}}" for m, e in zip("_^", node.parts[1:], strict=False)
            )
            return rf"\left[{_whole(first)}\right]{ends}"
        case "matrix" | "cases":
            rows = r" \\ ".join(" & ".join(map(_whole, row.parts)) for row in node.parts)
            kind = "pmatrix" if node.kind == "matrix" else "cases"
            return rf"\begin{{{kind}}}{rows}\end{{{kind}}}"
    return _clause(node)


def _clause(node: Node) -> str:
    match node.kind:
        case "relation":
            links = zip(node.text, node.parts[1:], strict=True)
            rest = (f"{BREAK}{{}}{SIGNS.get(sign, sign)} {tex(part)}" for sign, part in links)
            return tex(node.parts[0]) + "".join(rest)
        case "and" | "or":
            return rf"\text{{ {node.kind} }}{BREAK}".join(map(tex, node.parts))
        case "line":
            return BREAK.join(map(tex, node.parts))
        case "law":
            return rf"\operatorname{{{_letters(node.text)}}}{_bracketed(node, _items(node))}"
        case "joiner" if not node.text.isalpha() or node.text == "gap":
            return rf"\;{SIGNS.get(node.text, node.text)} "
        case "joiner" | "remark":
            return BREAK.join(rf"\;\text{{{word}}}\;" for word in _letters(node.text).split())
    return r"\dots " if node.kind == "dots" else ""


def _letters(words: str) -> str:
    return re.sub(r"[^A-Za-z0-9,.' -]", " ", words)


def _whole(node: Node) -> str:
    """For a place inside braces, which needs no brackets and cannot wrap."""
    return tex(node.bare).replace(BREAK, " ")


def _base(node: Node) -> str:
    if node.kind == "group" and node.text == "{":
        return _base(node.parts[0])
    # People read log(x)² in two ways, and so the brackets say which is meant.
    is_unclear = (node.kind, node.text) == ("call", "log") or (
        node.kind == "number" and "e" in node.text.lower()
    )
    if node.kind in _WHOLE and not is_unclear:
        return tex(node)
    return _bracketed(node, tex(node))


def _closed(node: Node) -> str:
    """A factor that others follow. A sum is bracketed, to show where it ends."""
    inner = node.parts[0] if node.kind == "times" else node
    is_open = inner.kind == "derivative" or (inner.kind == "over" and inner.text != "Integral")
    return _bracketed(node, tex(inner)) if is_open else tex(node)


def _bracketed(node: Node, inside: str, opening: str = "(", closing: str = ")") -> str:
    """Brackets of a fixed size, since a line cannot wrap between \\left and \\right."""
    opening, closing = SIGNS.get(opening, opening), SIGNS.get(closing, closing)
    if any(part.kind in ("matrix", "cases") for part in node.walk()):
        return rf"\left{opening}{inside.replace(BREAK, ' ')}\right{closing}"
    if any(part.kind in _TALL for part in node.walk()):
        return rf"\biggl{opening} {inside}\biggr{closing}"
    return f"{opening} {inside}{closing}"


def _items(node: Node) -> str:
    marks = [part.text if part.kind == "given" else "," for part in node.parts]
    items = [tex(part.parts[0] if part.kind == "given" else part) for part in node.parts]
    rest = (f"{SIGNS[mark]} {item}" for mark, item in zip(marks[1:], items[1:], strict=True))
    return items[0] + "".join(rest)


def _call(node: Node, primes: str = "") -> str:
    name = node.text
    if node.kind == "applied":
        return names.tex(name) + primes + (_bracketed(node, _items(node)) if node.parts else "")
    if name == "sqrt":
        order = "".join(f"[{_whole(part)}]" for part in node.parts[1:])
        return rf"\sqrt{order}{{{_whole(node.parts[0])}}}"
    if name == "binomial" and len(node.parts) == 2:
        return tex(Node("binomial", node.at, node.parts))
    if name == "mean":
        return rf"\overline{{{_whole(node.parts[0])}}}"
    if name in _AROUND:
        return rf"\left{_AROUND[name][0]} {_whole(node.parts[0])}\right{_AROUND[name][1]} "
    label = _FUNCTIONS.get(name, rf"\operatorname{{{_letters(name)}}}")
    return label + primes + _bracketed(node, _items(node), *("[]" if name == "E" else "()"))


def _over(node: Node) -> str:
    body, variable, *ends = node.parts
    inside = _bracketed(body, tex(body)) if body.kind == "sum" else tex(body)
    below, *above = [_whole(end) for end in ends] or [""]
    if node.text == "Integral":
        limits = f"_{{{below}}}^{{{above[0]}}}" if ends else ""
        return rf"\int{limits} {inside}\, d{tex(variable)}"
    below = tex(variable) + (r"\to " if node.text == "Limit" else "=") * bool(ends) + below
    return f"{_FUNCTIONS[node.text]}_{{{below}}}{''.join(f'^{{{a}}}' for a in above)} {inside}"


def _derivative(node: Node) -> str:
    body, *variables = node.parts
    order, below = len(variables), [_whole(variable) for variable in variables]
    if order > 1 and len(set(below)) == 1:
        below = [f"{_base(variables[0])}^{order}"]
    top, bottom = (
        r"\partial" + f"^{order}" * (order > 1),
        r"\,".join(rf"\partial {v}" for v in below),
    )
    if body.kind in ("applied", "name"):
        return rf"\frac{{{top} {_whole(body)}}}{{{bottom}}}"
    inside = _bracketed(body, tex(body)) if body.kind in ("sum", "signed") else tex(body)
    return rf"\frac{{{top}}}{{{bottom}}} {inside}"
