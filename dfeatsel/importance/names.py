"""Finds a measure by its name, which is its class's in snake case. Listing them imports none."""

import re
from typing import Any

from dfeatsel import importance

_CLASSES = {
    re.sub(r"(?<=.)(?=[A-Z][a-z])", "_", name).lower(): name
    for name in dir(importance)
    if name[0].isupper() and name != "Measure"
}
MEASURES = tuple(sorted(_CLASSES))


def as_measure(method: Any) -> "importance.Measure":
    if isinstance(method, importance.Measure):
        return method
    if isinstance(method, str) and method in _CLASSES:
        return getattr(importance, _CLASSES[method])()
    raise ValueError(
        "method must be an object from dfeatsel.importance or one of "
        f"{', '.join(map(repr, MEASURES))}, got {method!r}."
    )
