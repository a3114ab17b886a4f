"""Tables for a notebook. This loads no plotting library."""

import html
from collections.abc import Mapping

import pandas as pd

# These classes keep a notebook from typesetting names that hold a dollar sign.
_WRAPPER = '<div class="tex2jax_ignore mathjax_ignore">{}</div>'
_ROW = '<tr><th>{}</th><td style="text-align:left">{}</td></tr>'


def facts_html(facts: Mapping[str, str]) -> str:
    rows = "".join(
        _ROW.format(html.escape(label), html.escape(text)) for label, text in facts.items()
    )
    return _WRAPPER.format(f"<table>{rows}</table>")


def frame_html(title: str, frame: pd.DataFrame) -> str:
    table = frame.to_html(max_rows=30, float_format="{:.4g}".format, border=0)
    return _WRAPPER.format(f"<p><strong>{html.escape(title)}</strong></p>{table}")
