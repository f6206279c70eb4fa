"""What the book's workbench page runs. Each function takes the fields of a form, as text."""

from .derivation import derive
from .drilling import drill, judge_drill
from .working import check_working

__all__ = ["check_working", "derive", "drill", "judge_drill"]
