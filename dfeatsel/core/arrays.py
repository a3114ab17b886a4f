"""Array types, named for what they hold."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
# Feature numbers in rising order.
Subset: TypeAlias = tuple[int, ...]
