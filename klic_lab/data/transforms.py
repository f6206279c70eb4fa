"""formulaic's transforms, with a polynomial or spline refused before it is made if too wide."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral
from typing import Any

import numpy as np
from formulaic import transforms

from .tables import check_size

_BASES = ("poly", "bs", "cc", "cr", "cs")


def _checked(basis: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(basis)
    def checked(x: Any, *arguments: Any, **keywords: Any) -> Any:
        sizes = (*arguments[:1], keywords.get("df"), keywords.get("degree"))
        columns = max((int(size) for size in sizes if isinstance(size, Integral)), default=0)
        if not keywords.get("_state"):  # else the rows are new
            check_size(np.size(x), columns)
        return basis(x, *arguments, **keywords)

    return checked


TRANSFORMS = transforms.TRANSFORMS | {
    name: _checked(transforms.TRANSFORMS[name]) for name in _BASES
}
