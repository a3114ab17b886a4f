"""What `n_features_to_select` asks for."""

from typing import Any

from dfeatsel.core.options import is_integer, is_number, require
from dfeatsel.data.features import Features


def share_as_count(wanted: Any, n_features: int, least: int = 1) -> Any:
    """Turn a share of the features into a count. Anything else is returned as it is."""
    is_share = is_number(wanted) and not is_integer(wanted) and 0 < wanted <= 1
    return max(int(n_features * wanted), least, 1) if is_share else wanted


def size_range(wanted: Any, features: Features) -> tuple[int, int]:
    """The smallest and largest size allowed by a count, a share, (min, max) or a word."""
    n_features, n_fixed = len(features), len(features.fixed)
    if isinstance(wanted, str) and wanted in ("auto", "best", "parsimonious"):
        return n_fixed, n_features
    wanted = share_as_count(wanted, n_features)
    bounds = wanted if isinstance(wanted, tuple | list) else (wanted, wanted)
    is_pair = len(bounds) == 2 and all(map(is_integer, bounds))
    allowed = "a count, a share up to 1.0, (min, max), 'auto', 'best' or 'parsimonious'"
    require("n_features_to_select", wanted, is_pair and 0 <= bounds[0] <= bounds[1] > 0, allowed)
    if bounds[1] > n_features:
        raise ValueError(
            f"n_features_to_select must be <= n_features: it is {wanted}, and X has "
            f"{n_features} feature(s)."
        )
    if bounds[1] < n_fixed:
        raise ValueError(
            f"n_features_to_select is {wanted}, but it includes the {n_fixed} fixed_features."
        )
    return max(int(bounds[0]), n_fixed), int(bounds[1])
