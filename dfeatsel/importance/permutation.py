"""Shuffle a feature among the held-out rows, and see how much of the score is lost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product, starmap
from typing import Any, ClassVar

import numpy as np

from dfeatsel.core.arrays import Floats, Subset
from dfeatsel.core.errors import FitError
from dfeatsel.core.options import require_count
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.data.seeds import Purpose, generator
from dfeatsel.engines.permutation.shufflers import Shuffler
from dfeatsel.engines.registry import shuffler_for
from dfeatsel.evaluation.evaluator import Evaluator
from dfeatsel.evaluation.revisions.registry import permutation_revisions_of
from dfeatsel.importance.base import Measure, Measurement
from dfeatsel.problem.fitted import FittedModel, PortableFit
from dfeatsel.problem.problem import Problem

# Shuffles that take less than this are done where the model was fitted, to save sending it.
_WORTH_SHARING_SECONDS = 0.1
# Repeats x rows that a fast engine predicts at once.
_BLOCK_CELLS = 1 << 19


@dataclass(frozen=True)
class Permutation(Measure):
    """The held-out score that a fitted model loses when the feature is shuffled.

    It works with any model. Correlated features share or swap their credit.

    Parameters
    ----------
    n_repeats : int, default=5
        How many times each feature is shuffled in each fold.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from dfeatsel import feature_importance
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> found = feature_importance(X, y, Permutation(3), estimator=Ridge(), random_state=0)
    >>> found.to_frame().index[:2].tolist()
    ['bmi', 's5']
    """

    n_repeats: int = 5
    name: ClassVar[str] = "permutation"
    needs_estimator: ClassVar[bool] = True
    holds_out: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_count("n_repeats", self.n_repeats)

    def count_fits(self, n_features: int) -> int:
        return 1 + n_features * self.n_repeats

    def read(self, evaluator: Evaluator, subset: Subset) -> Plan[Measurement]:
        table, coordinator = _DropTable(self, evaluator, subset), evaluator.coordinator
        folds = [fold for fold in evaluator.folds if table.is_pending[fold].any()]
        # With enough folds to keep every worker busy, no model needs sending to another.
        share_after = np.inf if len(folds) >= 4 * coordinator.n_slots else _WORTH_SHARING_SECONDS
        look = partial(table.shuffles.after_fit, share_after if coordinator.packs else 0.0)
        fits = yield from evaluator.on_folds(folds).inspect(subset, look, then=table.on_fit)
        yield [job for pair in zip(folds, fits, strict=True) for job in table.jobs(*pair)]
        return table.measurement()

    def sources(
        self, problem: Problem, fold: int, subset: Subset, feature: int
    ) -> Callable[..., Any]:
        """A function from a generator and a row count to the row that each row's value is from."""
        return np.random.Generator.permutation


@dataclass(frozen=True)
class _FoldFit:
    """The outcome of fitting one fold: all its score drops, a model to share, or a failure."""

    engine: str
    n_rows: int
    drops: Floats | None = None
    model: PortableFit | None = None
    baseline: float | None = None
    cause: str | None = None


@dataclass(frozen=True)
class _Shuffles:
    """The part that runs on workers."""

    measure: Permutation
    subset: Subset
    takes_shortcuts: bool

    def after_fit(self, share_after: float, fitted: FittedModel) -> _FoldFit:
        """Shuffle here, or return the model for other workers if that would take too long."""
        shuffler = self._shuffler(fitted)
        engine_and_rows = shuffler.engine, shuffler.n_rows
        if isinstance(shuffler.baseline, str):
            return _FoldFit(*engine_and_rows, cause=shuffler.baseline)
        if shuffler.seconds * len(self.subset) * self.measure.n_repeats >= share_after:
            model = PortableFit(fitted)
            fitted.problem.cached("shuffler", fitted.fold, lambda: shuffler, model.token)
            return _FoldFit(*engine_and_rows, model=model, baseline=shuffler.baseline)
        shuffle = partial(self._drops, shuffler, fitted.problem, fitted.fold)
        blocks = product(self.subset, _blocks(self.measure.n_repeats, *engine_and_rows))
        drops = np.concatenate([np.empty(0), *starmap(shuffle, blocks)])
        return _FoldFit(*engine_and_rows, drops=drops)

    def drops(
        self, problem: Problem, fold: int, fit: _FoldFit, feature: int, repeats: range
    ) -> Floats:
        model, baseline = fit.model, fit.baseline
        assert model is not None
        shuffler = problem.cached(
            "shuffler", fold, lambda: self._shuffler(model.attach(problem), baseline), model.token
        )
        return self._drops(shuffler, problem, fold, feature, repeats)

    def _drops(
        self, shuffler: Shuffler, problem: Problem, fold: int, feature: int, repeats: range
    ) -> Floats:
        draw = self.measure.sources(problem, fold, self.subset, feature)
        sources = [
            draw(generator(problem.seed, Purpose.SHUFFLE, fold, feature, repeat), shuffler.n_rows)
            for repeat in repeats
        ]
        return shuffler.drops(feature, np.array(sources))

    def _shuffler(self, fitted: FittedModel, baseline: float | None = None) -> Any:
        n_shuffles = len(self.subset) * self.measure.n_repeats * len(fitted.problem.folds)
        return shuffler_for(fitted, n_shuffles if self.takes_shortcuts else 0, baseline)


class _DropTable:
    """The score drops so far, as features x repeats for each fold. It lives on the client."""

    def __init__(self, measure: Permutation, evaluator: Evaluator, subset: Subset) -> None:
        self.shuffles = _Shuffles(measure, subset, evaluator.score_cache.may_be_fast)
        self._evaluator, self._journal = evaluator, evaluator.score_cache.problem_journal
        self._name = self._journal.name(
            self.shuffles, evaluator.problem.seed, *permutation_revisions_of(evaluator.problem)
        )
        shape = len(subset), measure.n_repeats
        self._drops = {fold: np.full(shape, np.nan) for fold in evaluator.folds}
        self.is_pending = {fold: np.ones(shape, bool) for fold in evaluator.folds}
        self._causes: dict[int, str] = {}
        self._engine = "refit"
        for fold in evaluator.folds:
            for first, drops, engine in self._journal.recall(f"{self._name} {fold}"):
                self._engine = engine
                self._enter(fold, first, drops)
            n_known = int((~self.is_pending[fold]).sum())
            evaluator.evaluation_counts.reused += n_known
            evaluator.coordinator.advance(n_known)

    def on_fit(self, fold: int, fit: _FoldFit) -> None:
        self._engine = fit.engine
        if fit.cause is not None:
            self._causes[fold] = fit.cause
        elif fit.drops is not None:
            self._evaluator.coordinator.advance(fit.drops.size)
            self._record(fold, 0, fit.drops)

    def jobs(self, fold: int, fit: _FoldFit) -> list[Job]:
        if fit.model is None:
            return []
        problem, n_repeats = self._evaluator.problem, self.shuffles.measure.n_repeats
        runs_on: Any = "processes" if fit.engine == "refit" else "either"
        kind = JobKind("permutation", runs_on, problem.timing_key)
        return [
            Job(
                kind,
                partial(self.shuffles.drops, problem, fold, fit, feature, repeats),
                cost=len(repeats),
                fits=len(repeats),
                then=partial(self._record, fold, at * n_repeats + repeats.start),
            )
            for at, feature in enumerate(self.shuffles.subset)
            for repeats in _blocks(n_repeats, fit.engine, fit.n_rows)
            if self.is_pending[fold][at, repeats].any()
        ]

    def measurement(self) -> Measurement:
        may_skip = self._evaluator.problem.folds.are_resamples
        if len(self._causes) >= (len(self._drops) if may_skip else 1):
            fold, cause = min(self._causes.items())
            raise FitError(f"The model has no score before shuffling. In fold {fold}: {cause}")
        return Measurement(np.concatenate(list(self._drops.values()), axis=1), engine=self._engine)

    def _record(self, fold: int, first: int, drops: Floats) -> None:
        self._enter(fold, first, drops)
        self._evaluator.evaluation_counts.computed += len(drops)
        self._journal.append(f"{self._name} {fold}", (first, drops, self._engine))

    def _enter(self, fold: int, first: int, drops: Floats) -> None:
        self._drops[fold].ravel()[first : first + len(drops)] = drops
        self.is_pending[fold].ravel()[first : first + len(drops)] = False


def _blocks(n_repeats: int, engine: str, n_rows: int) -> list[range]:
    step = 1 if engine == "refit" else max(_BLOCK_CELLS // n_rows, 1)
    return [range(first, min(first + step, n_repeats)) for first in range(0, n_repeats, step)]
