"""What the fast engines share: their contract, and how they cut a sheet into blocks."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from dfeatsel.core.arrays import Floats, Indices, Mask, Subset
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.matrices import as_floats, is_numeric
from dfeatsel.problem.fitted import FittedModel
from dfeatsel.problem.fold_data import PADDING, FoldData, Layout, column_vectors
from dfeatsel.problem.narrowing.column_params import is_list
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import STAY, CandidateScores


class EngineUnsuitable(Exception):
    """This engine cannot stand in for the estimator. The message says why."""


class FastEngine(ABC):
    """Gives the scores that `Refit` would, sooner. Places it leaves open are refitted."""

    name: ClassVar[str]
    # Exact classes only: a subclass may fit something else.
    estimators: ClassVar[tuple[type, ...]] = ()
    # Whether it is so much faster than fitting that nothing is gained by racing.
    is_cheap: ClassVar[bool] = True
    # Whether it is worth preparing for one subset alone.
    is_worth_one_fit: ClassVar[bool] = True
    # How far its scores may be from the library's.
    tolerance: ClassVar[float] = 1e-8
    # Added to the label of its scores in a checkpoint, where an earlier release got them wrong.
    revision = ""

    @classmethod
    def serves(cls, estimator: Any) -> bool:
        return type(estimator) in cls.estimators

    @classmethod
    @abstractmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        """Do the work that all subsets share, or raise `EngineUnsuitable`."""

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        """The parameters to change so that the model suits the small table of `verification`,
        which has only these classes. All others stay as the user set them."""
        return {}

    def begin_trial(self, compiled: bool) -> None:  # noqa: B027
        """Use the kernel that copies the library's work, or do not, however small the table."""

    @abstractmethod
    def fill(self, step_scores: CandidateScores) -> Plan[None]: ...

    def fit_ahead(self, subset: Subset, folds: Sequence[int]) -> Plan[None]:
        """Do the work for `fitter` that takes more than one job."""
        yield from ()

    def fitter(
        self, subset: Subset, fold: int
    ) -> Callable[[], tuple[FittedModel, Any] | None] | None:
        """A shortcut to the fitted estimator, to call on a worker. It also returns a hint for
        `note_fit`, or None in place of both if the estimator must be fitted after all."""
        return None

    def note_fit(self, fold: int, hint: Any) -> None:  # noqa: B027
        """Take the hint from a fold's latest `fitter`."""

    def risky_subsets(self) -> list[Subset]:
        """Subsets on which the estimator's own solver is the most likely to stop short."""
        return []

    def spot_check(self, subsets: Sequence[Subset]) -> Plan[None]:
        """Compare with the estimator's own fits, and raise `EngineUnsuitable` if they differ."""
        yield from ()


ANY: Any = object()


def require_params(estimator: Any, known: Mapping[str, Collection[Any]]) -> dict[str, Any]:
    """Return the parameters if each has a value whose effect the engine reproduces."""
    params = estimator.get_params()
    for name, value in params.items():
        if name not in known or not (
            known[name] is ANY or (not is_list(value) and value in known[name])
        ):
            raise EngineUnsuitable(
                f"no fast engine knows {type(estimator).__name__}({name}={value!r})"
            )
    if not type(estimator).__module__.startswith("sklearn."):
        return params
    try:
        # On made-up rows, so that the estimator itself reports a parameter that is not valid.
        type(estimator)(**params).fit(np.eye(4)[:, :1], None)
    except ValueError as error:
        if type(error).__name__ == "InvalidParameterError":
            raise EngineUnsuitable(str(error)) from error
    return params


def capped(params: dict[str, Any], **limits: float) -> dict[str, Any]:
    """The limits that the parameters of the same names exceed."""
    return {
        name: limit
        for name, limit in limits.items()
        if isinstance(params.get(name), Real) and params[name] > limit
    }


def weights_of_classes(params: dict[str, Any], classes: Any) -> dict[str, Any]:
    """`class_weight` for some of the classes, if it names them."""
    given = params.get("class_weight")
    if not isinstance(given, dict):
        return {}
    return {"class_weight": {label: given.get(label) or 1 for label in classes.tolist()}}


def require_all_classes(problem: Problem) -> None:
    data = problem.data
    for fold in problem.folds if problem.model.classifies else ():
        if not np.bincount(data.codes[fold.train], minlength=len(data.classes)).all():
            raise EngineUnsuitable("a training fold lacks a class")


def scoring_runs_on(problem: Problem, otherwise: str) -> Any:
    """Without a block metric, most of the time goes to the scorer, which holds the GIL."""
    return "processes" if problem.scorer.metric is None else otherwise


def left_open(cause: str = "") -> Floats:
    """The score of one candidate that is left to refit."""
    return np.array([np.nan])


@dataclass(frozen=True)
class FoldSummary:
    """What the coordinator needs to know about one fold's design."""

    layout: Layout
    # Root mean square of each column, on a sample of the training rows.
    magnitudes: Floats
    may_be_sparse: bool
    is_single_precision: bool = False


NOT_NUMBERS = "the model receives text, missing or infinite values"


def survey_folds(problem: Problem, allows_missing: bool = False) -> Plan[list[FoldSummary]]:
    kind, folds = JobKind("encode", "threads", problem.timing_key), range(len(problem.folds))
    return accepted((yield [Job(kind, partial(survey, problem, f, allows_missing)) for f in folds]))


def survey(problem: Problem, fold: int, allows_missing: bool = False) -> FoldSummary | str:
    """Describe the fold's design, or say why no fast engine can use it."""
    fold_data = problem.encoded(fold)
    if fold_data is None:
        return "some column does not pass the pipeline's first steps"
    train = fold_data.train
    if not (
        fold_data.is_finite
        or (allows_missing and is_numeric(train) and not fold_data.may_be_sparse)
    ):
        return NOT_NUMBERS
    if sparse.issparse(train):
        squares = np.asarray(train.astype(float).power(2).mean(axis=0)).ravel()
    else:
        sample = as_floats(train[:: 1 + train.shape[0] // 2000])
        squares = np.square(sample).mean(axis=0)
    dtypes = set(train.dtypes) if hasattr(train, "dtypes") else {train.dtype}
    is_single = any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in dtypes)
    return FoldSummary(fold_data.layout, np.sqrt(squares), fold_data.may_be_sparse, is_single)


def fold_data_of(problem: Problem, fold: int) -> FoldData:
    """The design of a fold that has passed its survey."""
    fold_data = problem.encoded(fold)
    assert fold_data is not None
    return fold_data


def accepted(reports: list[Any]) -> list[Any]:
    """Jobs report a reason as text in place of a result; raise the first."""
    for report in reports:
        if isinstance(report, str):
            raise EngineUnsuitable(report)
    return reports


@dataclass(frozen=True)
class Block:
    """Candidates that each add, or each drop, a similar number of a design's columns."""

    # The sheet's rows that it fills.
    rows: Indices
    base: Indices
    # Candidates x width, padded.
    changed: Indices
    adds: bool

    @classmethod
    def of(cls, subset: Subset, layout: Layout) -> "Block | None":
        """The block of one candidate, the subset itself. None if it has no columns."""
        columns = layout.columns(subset)
        return cls(np.array([0]), columns, np.array([[PADDING]]), False) if len(columns) else None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def extra(self) -> Indices:
        """The columns that each candidate has beyond the base."""
        return self.changed if self.adds else self.changed[:, :0]

    @property
    def dropped(self) -> Indices:
        """Positions in the base of the columns that each candidate lacks, padded."""
        return np.where(self.changed == PADDING, PADDING, self.base.searchsorted(self.changed))

    @cached_property
    def is_used(self) -> Mask:
        """Candidates x the base's and then their extra columns."""
        lacks = (self.base[:, None] == self.changed[:, None]).any(axis=2)
        return np.hstack([~lacks, self.extra != PADDING])

    def split(self, n_parts: int) -> list["Block"]:
        step = -(-len(self) // n_parts)
        parts = (slice(start, start + step) for start in range(0, len(self), step))
        return [Block(self.rows[part], self.base, self.changed[part], self.adds) for part in parts]


def cut_blocks(
    step_scores: CandidateScores, fold: int, layout: Layout, most_columns: int
) -> Iterator[Block]:
    """Group a fold's open candidates. The shapes depend on the data alone, never on timing."""
    rows = step_scores.open_rows(fold)
    moves = step_scores.moves[rows]
    base = layout.columns(step_scores.base)
    widths = np.where(moves == STAY, 0, layout.widths[moves])
    in_base = np.zeros(len(layout.widths), bool)
    in_base[list(step_scores.base)] = True
    adds = ~in_base[moves] & (widths > 0)
    # Widths 1, up to 4, up to 16, and so on, so that padding wastes little.
    size_class = np.ceil(np.log2(np.maximum(widths, 1)) / 2).astype(int)
    # A candidate with no columns is the baseline, which is left to refit.
    groups = np.where(adds | (widths < len(base)), 2 * size_class + adds, -1)
    for group in sorted(set(groups.tolist()) - {-1}):
        members = np.flatnonzero(groups == group)
        changed = layout.grid(moves[members])
        changed[moves[members] == STAY] = PADDING
        whole = Block(rows[members], base, changed, bool(group % 2))
        yield from whole.split(-(-changed.size // most_columns))


def block_columns(n_rows: int) -> int:
    """How many candidates' columns one block may hold densely: about 32 MB, and at least 8."""
    return int(np.clip((4 << 20) // n_rows, 8, 1024))


def linear_response(values: Any, block: Block, offsets: Floats, coefs: Floats) -> Floats:
    """Candidates x outputs x rows, from coefficients of the base and then the extra columns."""
    n_base = len(block.base)
    n_candidates, n_outputs = offsets.shape
    of_base = coefs[..., :n_base].reshape(n_candidates * n_outputs, n_base)
    response = (of_base @ column_vectors(values, block.base)).reshape(n_candidates, n_outputs, -1)
    if block.adds:
        response += times_own_columns(coefs[..., n_base:], column_vectors(values, block.extra))
    response += offsets[..., None]
    return response


def times_own_columns(coefs: Floats, columns: Floats) -> Floats:
    # Broadcasting is several times faster than a stack of one-column matrix products.
    return coefs * columns if columns.shape[1] == 1 else coefs @ columns


def as_estimator(problem: Problem, coef: Floats, intercept: Any, **more: Any) -> Any:
    """The user's linear model, as if it had been fitted and had found these coefficients."""
    estimator = copy.copy(problem.model.final)
    vars(estimator).update(coef_=coef, intercept_=intercept, n_features_in_=coef.shape[-1], **more)
    return estimator


def score_block(problem: Problem, fold: int, response: Any) -> Floats:
    """NaN where scoring fails, so that a refit finds and reports the cause."""
    try:
        with problem.model.configured():
            return problem.scorer.of_block(response, problem.holdout(fold))
    except Exception:
        return np.full(len(response), np.nan)


def extreme_subsets(report: FoldSummary) -> list[Subset]:
    """The features of the largest and the smallest magnitude, alone and among the others."""
    used = np.flatnonzero(report.magnitudes)
    by_magnitude = used[np.argsort(report.magnitudes[used], kind="stable")]
    if not len(used) or 0.01 < report.magnitudes[used].min() <= report.magnitudes.max() < 10:
        return []
    features = list(dict.fromkeys(report.layout.feature_of_column[by_magnitude].tolist()))
    choices = (
        features[:1],
        features[-1:],
        features[:1] + features[-1:],
        features[:5] + features[-5:],
    )
    return list(dict.fromkeys(tuple(sorted(set(choice))) for choice in choices))
