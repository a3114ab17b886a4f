"""A heat map of correlations, with similar features side by side."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from dfeatsel.render.plots import canvas

_MOST_NAMED = 50


def heat_map(matrix: pd.DataFrame, measure: str, remark: str, ax: Axes | None) -> Axes:
    ax = canvas.prepared(ax, 6.0 if len(matrix) > 12 else 4.8)
    if len(matrix) > 2:
        distances = squareform(1 - np.abs(matrix.to_numpy()).clip(0, 1), checks=False)
        order = hierarchy.leaves_list(hierarchy.linkage(distances, "average"))
        matrix = matrix.iloc[order, order]
    image = ax.imshow(
        matrix.to_numpy(), "RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest"
    )
    ax.figure.colorbar(image, ax=ax, shrink=0.5, ticks=[-1, 0, 1])
    ax.spines[:].set_visible(False)
    if len(matrix) <= _MOST_NAMED:
        size = min(9, 200 / len(matrix))
        canvas.name_rows(ax, matrix.index, size)
        canvas.name_columns(ax, matrix.columns, size, slant=90)
    else:
        ax.set(xticks=[], yticks=[])
    canvas.label(ax, f"{measure} correlation", remark)
    return ax
