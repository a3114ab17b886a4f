"""How importances are shown."""

from itertools import pairwise

from dfeatsel import feature_importance


def test_importances_show_well(X, noise):
    found = feature_importance(X.rename(columns={"a": "<b>"}), X.a + noise, "pearson")
    assert all(a >= b for a, b in pairwise(found.to_frame()["mean"]))
    assert repr(found).splitlines()[3].startswith("<b>")
    assert "&lt;b&gt;" in found._repr_html_()
