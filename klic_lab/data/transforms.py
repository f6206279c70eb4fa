"""formulaic's transforms, with a polynomial or spline refused before it is made if too wide."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral
from typing import Any

import numpy as np
from formulaic import transforms

from .tables import check_size

_WIDTHS = {"poly": "degree", "bs": "df", "cc": "df", "cr": "df", "cs": "df"}


def _checked(basis: Callable[..., Any], width: str) -> Callable[..., Any]:
    @wraps(basis)
    def checked(x: Any, *arguments: Any, **keywords: Any) -> Any:
        columns = arguments[0] if arguments else keywords.get(width)
        if isinstance(columns, Integral) and not keywords.get("_state"):  # else the rows are new
            check_size(np.size(x), int(columns))
        return basis(x, *arguments, **keywords)

    return checked


TRANSFORMS = transforms.TRANSFORMS | {
    name: _checked(transforms.TRANSFORMS[name], width) for name, width in _WIDTHS.items()
}
