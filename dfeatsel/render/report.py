"""The report, as one HTML page that needs no network and no script, and its notebook summary."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import jinja2
import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dfeatsel.core.version import __version__
from dfeatsel.render import columns, tables
from dfeatsel.render.notes import sorted_notes
from dfeatsel.render.plots import canvas
from dfeatsel.render.plots.kinds import KINDS, sources
from dfeatsel.render.plots.size_curve import size_curve
from dfeatsel.render.verdict import verdict
from dfeatsel.render.view import SelectionView

# Text stays text, so the browser's fonts supply the letters that matplotlib's lack.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "dfeatsel"}
_WIDE, _NARROW = (7.6, 3.8), (3.9, 3.6)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dfeatsel.render"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def report_page(view: SelectionView) -> str:
    run = view.tables["run"]["value"].items() if "run" in view.tables else ()
    return _TEMPLATES.get_template("report.html").render(
        **_summary(view),
        dropped=columns.dropped_columns(view),
        plots=_method_plots(view),
        tables=tables.text_tables(view),
        facts=[*run, *(fact for fact in view.summary.items() if fact[0] != "Selected")],
        version=__version__,
    )


def summary_html(view: SelectionView) -> str:
    """The report's opening, for a notebook: the target, the verdict, the curve and what to keep."""
    return _TEMPLATES.get_template("notebook.html").render(_summary(view))


def _summary(view: SelectionView) -> dict[str, Any]:
    curve = None
    if view.curve["n_features"].any():
        draw = partial(size_curve, view)
        curve = _picture(draw, _WIDE) | {
            "narrow_svg": _picture(draw, _NARROW)["svg"],
            "caption": _curve_caption(view),
            "table": tables.other_sizes(view),
        }
    return {
        "verdict": verdict(view),
        "notes": sorted_notes(view),
        "curve": curve,
        "kept": columns.kept_columns(view),
        "importance_caption": columns.importance_caption(view),
        "padding": columns.padding(view),
    }


def _curve_caption(view: SelectionView) -> str:
    final = view.curve[view.curve["stage"] == "final"]
    sentences = [
        "Where the line goes flat, more columns add little. These scores are from the search, "
        "which scored each set on several parts of the rows; the thin lines show their uncertainty."
    ]
    if len(final) < len(view.curve):
        sentences.append(
            "The screening chose columns afresh for each part, so compare its points only with "
            "one another."
        )
    if off_band := _why_not_smallest_in_band(view):
        sentences.append(off_band)
    if n_left_out := len(view.tables.get("folds_left_out", ())):
        n_parts = view.n_folds + n_left_out
        sentences.append(
            f"Of the {n_parts} parts, {n_left_out} could not be scored, as when a class does not "
            f"occur, so the scores rest on the other {view.n_folds}."
        )
    return " ".join(sentences)


def _why_not_smallest_in_band(view: SelectionView) -> str:
    """Empty if the chosen set is the smallest in the band, as a reader would expect."""
    if view.band is None:
        return ""
    path = view.scored_path
    is_below = view.score < view.band[0]
    if (path.loc[path["n_features"] < view.n_selected, "mean_score"] >= view.band[0]).any():
        seen = "A smaller set lies in the green band"
        seen += " and the chosen one below it" if is_below else " too"
        noise = "that may be luck, so the search kept more columns to be safe"
    elif is_below:
        seen = "The chosen set lies below the green band"
        noise = "the difference is within the noise of these scores"
    else:
        return ""
    if view.stop_reason in ("max_time", "interrupted"):
        return f"{seen}: the search was stopped early."
    if "auto" not in view.tables:
        return f"{seen}: this method chooses the size by its own rule."
    if not view.has_default_limit:
        return f"{seen}, because of the size that was asked for."
    # Only a study's verdict shows that no size was asked for.
    if "verdict" not in view.tables:
        return f"{seen}: either a size was asked for, or {noise}."
    return f"{seen}, but {noise}."


def _method_plots(view: SelectionView) -> list[dict[str, str]]:
    """The plots whose content the size curve and the list of kept columns do not already show."""
    shown = {"curve", "path"}
    if columns.later_importances(view) is not None:
        shown.add("importances")
    plots = []
    for name, table in sources(view).items():
        if (kind := KINDS[name]).table not in shown:
            draw = partial(kind.draw, view, table, kind.top)
            picture = _picture(draw, (canvas.WIDTH, canvas.HEIGHT), kind.has_rows)
            plots.append(picture | {"caption": kind.caption})
    return plots


def _picture(
    draw: Callable[[Axes], Axes], size: tuple[float, float], has_rows: bool = False
) -> dict[str, Any]:
    image = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # A figure made without pyplot needs no display, and is not shown in a notebook.
        figure = Figure(figsize=size, layout="constrained")
        ax = draw(figure.add_subplot())
        if has_rows:
            figure.set_figheight(canvas.height_for(len(ax.get_yticks()) + 1))
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return {"title": ax.get_title("left"), "svg": base64.b64encode(image.getvalue()).decode()}
