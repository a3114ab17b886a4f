"""A table's rows in two dimensions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from dfeatsel.core.arrays import Floats
from dfeatsel.core.docstrings import documented
from dfeatsel.core.options import require_choice

if TYPE_CHECKING:
    from matplotlib.axes import Axes

METHOD_NAMES = {"pca": "PCA", "tsne": "t-SNE", "umap": "UMAP"}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedding:
    """What `embed` returns: two coordinates for each row.

    Attributes
    ----------
    coordinates : ndarray of shape (n_rows, 2)
        Where each row lies.
    index : pandas.Index
        The labels of those rows in X.
    target : Series or None
        Their values of y.
    has_classes : bool
        Whether y was taken for classes.
    explained_variance : ndarray of shape (2,) or None
        For PCA, each axis's share of the variance.
    method, supervised, seed : str, bool, int
        How it was made.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from dfeatsel import embed
    >>> embed(load_wine().data).coordinates.shape
    (178, 2)
    """

    method: str
    coordinates: Floats
    index: pd.Index
    target: pd.Series | None
    has_classes: bool
    supervised: bool
    explained_variance: Floats | None
    seed: int

    def to_frame(self) -> pd.DataFrame:
        """The coordinates as a table.

        Returns
        -------
        DataFrame
            The columns are `x`, `y` and, if there is one, `target`.
        """
        frame = pd.DataFrame(self.coordinates, self.index, ["x", "y"])
        return frame if self.target is None else frame.assign(target=self.target.array)

    @documented
    def plot(self, kind: str = "scatter", *, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows, coloured by the target.

        Parameters
        ----------
        kind : "scatter" or "density", default="scatter"
            A point for each row, or outlines of where the rows lie.

        Returns
        -------
        Axes
            The plot.
        """
        from dfeatsel.render.plots import canvas, embedding

        require_choice("kind", kind, "scatter", "density")
        ax = canvas.prepared(ax, 4.8)
        draw = embedding.scatter if kind == "scatter" else embedding.density
        draw(self.coordinates, self.target, self.has_classes, ax)
        title = self.title + "\nOutlines hold about 50% and 90% of the rows" * (kind == "density")
        if self.explained_variance is None:
            # These axes have no unit.
            ax.set(xticks=[], yticks=[])
            canvas.label(ax, title)
        else:
            shares = enumerate(self.explained_variance, 1)
            x, y = (f"Component {at}: {share:.0%} of the variance" for at, share in shares)
            canvas.label(ax, title, x, y)
        return ax

    @property
    def title(self) -> str:
        """A heading for its table."""
        caveat = ", pulled apart by the target" * self.supervised
        return f"{METHOD_NAMES[self.method]} of {len(self.index):,} rows{caveat}"

    def __repr__(self) -> str:
        table = self.to_frame().to_string(max_rows=10, float_format="{:.4g}".format)
        return f"{self.title}\n{table}"

    def _repr_html_(self) -> str:
        from dfeatsel.render.notebook import frame_html

        return frame_html(self.title, self.to_frame())
