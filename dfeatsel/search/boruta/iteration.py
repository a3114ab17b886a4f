"""One iteration of Boruta: measure the features beside their shadows, on a sample of the rows."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context

from dfeatsel.core.arrays import Floats, Indices, Mask, Subset
from dfeatsel.data.dataset import Dataset
from dfeatsel.data.fit_params import change_validation
from dfeatsel.data.matrices import Matrix, take_columns
from dfeatsel.data.seeds import Purpose, derive_seed, generator
from dfeatsel.evaluation.context import run_algorithm
from dfeatsel.evaluation.coordinator import RunOptions
from dfeatsel.importance.bound import BoundMeasure
from dfeatsel.importance.model import Model
from dfeatsel.problem.narrowing.narrow import column_fit_params, refers_to_columns
from dfeatsel.problem.narrowing.widen import widened
from dfeatsel.problem.problem import Problem
from dfeatsel.results.importances import Importances
from dfeatsel.search.boruta.sampling import Sample, Sampler
from dfeatsel.search.boruta.shadows import displaced, features_to_copy, shuffled, side_by_side
from dfeatsel.search.boruta.traits import Traits

# A feature still works if the latest rows show this share of its lead over a typical shadow.
# Less is asked of a clustered one, which may happen to vary little in those rows.
_LASTING_SHARE, _LASTING_SHARE_IF_CLUSTERED = 1 / 3, 0.05


class _Contest(NamedTuple):
    """The importances of the active features, and of the two kinds of shadow."""

    features: Floats
    shuffled: Floats
    displaced: Floats

    def bars(self, is_clustered: Mask, summary: Any = np.nanmax) -> Floats:
        """For each feature, a summary of the shadows that it must beat."""
        plain, structured = (
            summary(each) if np.isfinite(each).any() else np.nan
            for each in (self.shuffled, self.displaced)
        )
        return np.where(is_clustered, np.fmax(plain, structured), plain)


@dataclass(frozen=True)
class BorutaIteration:
    """The part that runs on workers."""

    bound: BoundMeasure
    # The default forest gets ranks, as its random cuts would miss the bulk of a skewed column.
    is_default_model: bool
    engine: str

    def revisions(self, problem: Problem) -> list[str]:
        """Names for the ways in which an earlier release got this iteration wrong."""
        measure = self.bound.measure
        names = measure.revisions(self.bound.estimator) if isinstance(measure, Model) else []
        if problem.model.routes.by_request:
            names.append("metadata requests on workers")
        if refers_to_columns(problem.model.final) or column_fit_params(problem.data.params):
            names.append("per-column parameters for the shadows")
        return names

    def run(
        self, problem: Problem, traits: Traits, config: dict[str, Any], active: Subset, number: int
    ) -> Floats:
        """The importance of each active feature, and last that of the best shadow.

        Unless the table is ordinary, it is three rows instead: each feature's importance, that of
        the best shadow that it must beat, and 1 if it has stopped working in the latest rows.
        `config` is the caller's scikit-learn settings, which a worker does not share.
        """
        rng = generator(problem.seed, Purpose.SHADOWS, number)
        sampler = Sampler(problem, traits, self.is_default_model, rng)

        def measure(sample: Sample) -> tuple[Importances, Indices]:
            with config_context(**config):
                return self._measure(problem, traits, active, sample, rng, number)

        found, ends = measure(sampler.of_all_rows())
        whole = _Contest(*np.split(found.importances_mean, ends))
        if traits.is_ordinary:
            return np.append(whole.features, np.nanmax(whole.shuffled))
        recent, is_clustered = None, np.isin(active, traits.clustered)
        if traits.is_ordered and self.bound.measure.holds_out:
            # Its values come fold by fold, and the last folds score on the latest rows.
            latest = np.array_split(found.importances[:, ::-1], 3, axis=1)[0]
            recent = _Contest(*np.split(latest.mean(axis=1), ends))
        elif traits.is_ordered and (sample := sampler.of_recent_rows()):
            found, ends = measure(sample)
            recent = _Contest(*np.split(found.importances_mean, ends))
        has_faded = np.zeros(len(active)) if recent is None else _faded(whole, recent, is_clustered)
        return np.array([whole.features, whole.bars(is_clustered), has_faded])

    def _measure(
        self,
        problem: Problem,
        traits: Traits,
        active: Subset,
        sample: Sample,
        rng: np.random.Generator,
        number: int,
    ) -> tuple[Importances, Indices]:
        """The importances of features and shadows, and where each kind of shadow begins."""
        features, data = problem.features, problem.data.take(sample.rows)
        plain = features_to_copy(np.setdiff1d(np.arange(len(features)), traits.clustered), rng)
        structured = features_to_copy(traits.clustered, rng)
        blocks = [features.columns(each) for each in (active, *plain, *structured)]
        first_displaced = 1 + len(plain)

        def with_shadows(X: Matrix, is_sample: bool = False) -> Matrix:
            parts = [take_columns(X, blocks[0])]
            for at, columns in enumerate(blocks[1:], 1):
                parts.append(
                    displaced(problem, traits, sample, columns, rng)
                    if is_sample and at >= first_displaced
                    else shuffled(take_columns(X, columns), features.of_column[columns], rng)
                )
            return side_by_side(parts)

        owners = np.concatenate(
            [at * len(features) + features.of_column[columns] for at, columns in enumerate(blocks)]
        )
        groups = {f"feature {each}": np.flatnonzero(owners == each) for each in np.unique(owners)}
        estimator, params = widened(self.bound.estimator, data, blocks)
        params = change_validation(params, data.table, with_shadows)
        X, y = with_shadows(sample.read(sample.rows), is_sample=True), data.y
        if traits.target_units is not None:
            y = (y - np.array(traits.target_units[0])) / np.array(traits.target_units[1])
        found = run_algorithm(
            replace(self.bound, estimator=estimator).importances,
            Dataset(X, y, data.groups, data.weights, params, data.times),
            RunOptions(derive_seed(problem.seed, Purpose.SHADOWS, number), 1, False),
            feature_groups=groups,
            engine=self.engine,
        )
        return found, np.cumsum([len(active), sum(map(len, plain))])


def _faded(whole: _Contest, recent: _Contest, is_clustered: Mask) -> Mask:
    """The latest rows are few, so failing to beat the shadows there is not enough to count."""
    whole_lead, recent_lead = (
        each.features - each.bars(is_clustered, np.nanmedian) for each in (whole, recent)
    )
    loses = recent.features <= recent.bars(is_clustered)
    share = np.where(is_clustered, _LASTING_SHARE_IF_CLUSTERED, _LASTING_SHARE)
    return loses & (recent_lead < share * whole_lead)
