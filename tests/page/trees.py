"""Reading the trees that a page is sent."""


def words(nodes):
    """All the text, with formulas as their TeX."""
    if isinstance(nodes, str):
        return nodes
    return "".join(map(words, nodes[1:] if nodes and isinstance(nodes[0], str) else nodes))


def formulas(nodes):
    if isinstance(nodes, str):
        return []
    if nodes and nodes[0] in ("math", "display"):
        return nodes[1:]
    return [formula for node in nodes for formula in formulas(node)]
