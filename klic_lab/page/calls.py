"""The one door from a page into Python."""

import json
import pkgutil

from klic_lab.errors import KlicError


def respond(name: str, arguments: str) -> str:
    """Call a function of this folder with keyword arguments in JSON.

    Returns:
        JSON: the function's ``result``, or an ``error`` with a message for the reader.

    Examples:
        >>> from klic_lab.page.calls import respond
        >>> respond("markup.tree", '{"markdown": "Right."}')
        '{"result": [["p", "Right."]]}'
    """
    try:
        function = pkgutil.resolve_name(f"{__package__}.{':'.join(name.rsplit('.', 1))}")
        return json.dumps({"result": function(**json.loads(arguments))}, allow_nan=False)
    except KlicError as refusal:
        error = {"kind": "refused", "cause": refusal.cause, "message": str(refusal)}
    except Exception as failure:
        problem = f"{type(failure).__name__}: {failure}"[:300]
        error = {"kind": "failed", "message": f"Python could not finish that ({problem})."}
    return json.dumps({"error": error})
