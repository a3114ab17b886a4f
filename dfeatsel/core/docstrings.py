"""Parameters and attributes that many docstrings share, written once."""

import inspect
import re
from typing import Any, TypeVar

T = TypeVar("T")

PARAMETERS = """\
X : DataFrame, array, sparse matrix, Dask DataFrame or Dask array
    The table, with one column for each feature.
y : array-like of shape (n_rows,)
    The target. It pairs with the rows of X by position.
groups : array-like of shape (n_rows,), optional
    Rows of one group stay on one side of each fold.
sample_weight : array-like of shape (n_rows,), optional
    How much each row counts, in fitting and in scoring.
times : array-like of shape (n_rows,), optional
    Dates or numbers. Models then learn from earlier rows and are scored on later ones.
**fit_params : dict
    Passed to the estimator's `fit`, cut to each fold and subset.
fit_params : dict, optional
    Passed to the estimator's `fit`, cut to each fold and subset.
estimator : estimator or pipeline
    The model. It is cloned, never changed.
scoring : str or callable, optional
    A scikit-learn metric or scorer. By default the estimator's own score.
cv : int, splitter or iterable of (train, test)
    The number of folds, or how to make them.
n_jobs : int, optional
    Local cores to use when there is no Dask client. By default all.
feature_groups : dict of {name: [columns]}, optional
    Columns that count as one feature.
fixed_features : list, optional
    Columns or groups that are always kept.
random_state : int or generator, optional
    Seeds every random choice, and whatever in the estimator and the splitter has no seed.
engine : "auto" or "refit"
    "auto" takes a faster route to the same scores where there is one.
checkpoint : path or fsspec URL, optional
    A folder that records each score. Running again continues from it.
max_rows : int, optional
    Work on a seeded sample of so many rows, which keeps the class shares and whole groups.
max_time : float, optional
    Seconds after which the best subset of the completed steps is returned.
max_fit_time : float, optional
    Seconds after which one fit is killed and counts as an error. Each fit then runs in a
    child process, where a crash harms nothing else.
on_error : "raise" or "skip"
    Whether an error or crash in the estimator's `fit` stops the search or fails one candidate.
verbose : bool, optional
    Show progress. By default only on a terminal or in a notebook, and for slow work.
ax : matplotlib Axes, optional
    Where to draw. By default in a new figure.
"""

SELECTOR_ATTRIBUTES = """\
result_ : SelectionResult
    The selected columns, their score, and how the search came to them.
support_ : ndarray of bool
    For each column of X, whether it was selected.
n_features_in_ : int
    The number of columns of X.
feature_names_in_ : ndarray of str
    The names of the columns, if X was a frame and they are all strings.
"""

_HEADING = re.compile(r"\n+^([A-Z][A-Za-z ]+)\n-{3,}\n", re.MULTILINE)


def documented(thing: T) -> T:
    """Complete the numpydoc docstring of a class, function or method.

    Parameters are listed in the signature's order. One that the docstring leaves out is taken
    from a base class's docstring, or else from this module. A selector also gets the attributes
    that all selectors have. Put this decorator above `@dataclass`.
    """
    target: Any = thing
    if target.__doc__ is None:  # `python -OO` strips docstrings.
        return thing
    summary, own = sections(target.__doc__)
    known = entries(PARAMETERS)
    for source in reversed(getattr(target, "__mro__", [target])):
        known |= entries(sections(source.__doc__ or "")[1].get("Parameters", ""))
    names = [re.split("[:=]", str(p))[0] for p in inspect.signature(target).parameters.values()]
    # An entry that is not in the signature documents something that `**options` takes.
    order = [*names, *entries(own.pop("Parameters", ""))]
    parts = {"Parameters": "\n".join(dict.fromkeys(known[n] for n in order if n in known))}
    if hasattr(target, "get_support"):
        attributes = entries(SELECTOR_ATTRIBUTES) | entries(own.pop("Attributes", ""))
        parts["Attributes"] = "\n".join(dict.fromkeys(attributes.values()))
    written = [
        f"{title}\n{'-' * len(title)}\n{text}" for title, text in (parts | own).items() if text
    ]
    target.__doc__ = "\n\n".join([summary, *written]) + "\n"
    return thing


def sections(docstring: str) -> tuple[str, dict[str, str]]:
    """The text before the first heading, and the text under each heading."""
    summary, *rest = _HEADING.split(inspect.cleandoc(docstring))
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


def entries(section: str) -> dict[str, str]:
    """Each `name : type` entry, with its description, by name. `a, b : type` has two names."""
    found = {}
    for entry in re.findall(r"^\S.*(?:\n+ +\S.*)*", section, re.MULTILINE):
        for name in entry.partition("\n")[0].partition(" : ")[0].split(", "):
            found[name] = entry
    return found
