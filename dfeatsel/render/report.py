"""One HTML page that needs no network and no script."""

import base64
import io
import warnings
from importlib.resources import files

import jinja2
import matplotlib
import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from dfeatsel.core.version import __version__
from dfeatsel.render.findings import Findings
from dfeatsel.render.plots import canvas
from dfeatsel.render.plots.kinds import KINDS, JobKind, sources
from dfeatsel.render.tables import text_tables
from dfeatsel.render.verdict import headline, verdict, warnings_for

# Text stays text, so the browser's fonts supply the letters that matplotlib's lack.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "dfeatsel"}


def report_page(found: Findings) -> str:
    source = files("dfeatsel.render").joinpath("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    kept = set(found.selected)
    run = found.tables["run"]["value"].items() if "run" in found.tables else ()
    return template.render(
        headline=headline(found),
        selected=found.selected,
        dropped=[name for name in found.columns if name not in kept],
        notes=warnings_for(found),
        verdict=verdict(found),
        plots=[_plot(found, KINDS[name], table) for name, table in sources(found).items()],
        tables=text_tables(found),
        facts=[*run, *(fact for fact in found.summary.items() if fact[0] != "Selected")],
        version=__version__,
    )


def _plot(found: Findings, kind: JobKind, table: pd.DataFrame) -> dict[str, str]:
    image = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        # A figure made without pyplot needs no display, and is not shown in a notebook.
        figure = Figure(figsize=(canvas.WIDTH, canvas.HEIGHT), layout="constrained")
        ax = kind.draw(found, table, kind.top, figure.add_subplot())
        if kind.has_rows:
            figure.set_figheight(canvas.height_for(len(ax.get_yticks()) + 1))
        figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return {
        "title": ax.get_title("left"),
        "caption": kind.caption,
        "svg": base64.b64encode(image.getvalue()).decode(),
    }
