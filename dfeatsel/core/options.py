"""Checks of option values. Each error names the option, the value and what is allowed."""

import math
from numbers import Integral, Real
from typing import Any


def is_integer(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value)


def require(name: str, value: Any, is_valid: bool, allowed: str) -> None:
    if not is_valid:
        raise ValueError(f"{name} must be {allowed}, got {value!r}.")


def require_choice(name: str, value: Any, *choices: Any) -> None:
    is_valid = isinstance(value, str | bool | None) and value in choices
    require(name, value, is_valid, " or ".join(map(repr, choices)))


def require_fraction(name: str, value: Any) -> None:
    require(name, value, is_number(value) and 0 < value < 1, "between 0 and 1")


def require_count(name: str, value: Any, least: int = 1, optional: bool = False) -> None:
    is_valid = (optional and value is None) or (is_integer(value) and value >= least)
    require(name, value, is_valid, f"an integer from {least} up" + " or None" * optional)
