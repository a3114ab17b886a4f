"""The engine for XGBoost.

Without sampling, dropping a column leaves every tree before its first use as it was. So training
resumes from there, on a matrix that is binned once, and an unused column costs nothing.
Where few-valued columns make many rows equal, each is trained on once, with a weight.
"""

import json
import threading
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from dfeatsel.core.arrays import Floats, Indices, Subset
from dfeatsel.core.plans import Job, JobKind, Plan
from dfeatsel.core.shared import SharedObject, size_in_bytes
from dfeatsel.engines.base import EngineUnsuitable, FastEngine
from dfeatsel.engines.blocks import left_to_refit, score_block
from dfeatsel.engines.folds import fold_data_of
from dfeatsel.engines.merging import RowMerger
from dfeatsel.engines.params import ANY, capped, require_all_classes, require_params
from dfeatsel.problem.problem import Problem
from dfeatsel.results.candidate_scores import STAY, CandidateScores, moved
from dfeatsel.scoring.predictions import ProbabilityPredictions, RegressionPredictions

_UNSET = (None,)
_PARAMS = {
    **dict.fromkeys(("n_estimators", "learning_rate", "max_depth", "max_leaves", "max_bin"), ANY),
    **dict.fromkeys(("gamma", "reg_alpha", "reg_lambda", "min_child_weight", "missing"), ANY),
    **dict.fromkeys(("max_delta_step", "scale_pos_weight", "base_score", "grow_policy"), ANY),
    **dict.fromkeys(("enable_categorical", "max_cat_to_onehot", "max_cat_threshold"), ANY),
    **dict.fromkeys(("n_jobs", "random_state", "verbosity", "validate_parameters"), ANY),
    **dict.fromkeys(("eval_metric", "importance_type", "sampling_method"), ANY),
    **dict.fromkeys(("subsample", "num_parallel_tree", "colsample_bytree"), (None, 1)),
    **dict.fromkeys(("colsample_bylevel", "colsample_bynode"), (None, 1)),
    **dict.fromkeys(("callbacks", "early_stopping_rounds", "multi_strategy"), _UNSET),
    **dict.fromkeys(("feature_types", "feature_weights"), _UNSET),
    **dict.fromkeys(("monotone_constraints", "interaction_constraints"), _UNSET),
    "booster": (None, "gbtree"),
    "device": (None, "cpu"),
    "tree_method": (None, "auto", "hist"),
    "objective": ("binary:logistic", "multi:softprob", "reg:squarederror"),
}
# A column is dropped by sampling all the others. XGBoost raises a feature weight of 0 to 1e-6,
# so the kept columns need a weight this large for the dropped ones never to be sampled.
_KEPT_WEIGHT = 1e30


class _BaseBooster(SharedObject):
    """The base subset's booster on one fold."""

    def __init__(self, subset: Subset, booster: Any, first_rounds: Indices) -> None:
        super().__init__()
        self.subset, self.booster = subset, booster
        # By feature, the first round that splits on it, or the number of rounds.
        self.first_rounds = first_rounds


@dataclass(frozen=True)
class _Binned:
    matrix: Any
    nbytes: int


@dataclass(frozen=True)
class _Trainer:
    """The part that runs on workers. A score of NaN leaves the candidate to refit."""

    problem: Problem
    params: dict[str, Any]
    n_rounds: int

    def from_scratch(self, base: Subset, move: int, fold: int) -> Floats:
        return self._fit(moved(base, move), fold)[1]

    def base(self, subset: Subset, fold: int) -> tuple[_BaseBooster | None, Floats]:
        booster, score = self._fit(subset, fold)
        if booster is None:
            return None, score
        layout = fold_data_of(self.problem, fold).layout
        owners = layout.feature_of_column[layout.columns(subset)]
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        first_rounds = np.full(len(layout.widths), self.n_rounds)
        for at, tree in enumerate(model["trees"]):
            used = np.array(tree["split_indices"])[np.array(tree["left_children"]) >= 0]
            np.minimum.at(first_rounds, owners[used], at * self.n_rounds // len(model["trees"]))
        return _BaseBooster(subset, booster.copy(), first_rounds), score

    def resumed(self, base: _BaseBooster, dropped: int, fold: int) -> Floats:
        """Keep the base's trees up to the dropped feature's first use, and train the rest."""
        design = fold_data_of(self.problem, fold)
        columns = design.layout.columns(base.subset)
        is_kept = design.layout.feature_of_column[columns] != dropped
        if not is_kept.any():
            return left_to_refit()
        # Setting feature weights and margins changes the matrix, so each thread has its own.
        key, build = ("binned", threading.get_ident()), partial(self._bin, columns, fold)
        matrix = self.problem.cached(key, fold, build, base.subset).matrix
        test, start = design.take(design.test, columns), int(base.first_rounds[dropped])
        matrix.set_info(base_margin=[], feature_weights=is_kept * _KEPT_WEIGHT)
        test_margin = None
        if start:
            before = {"iteration_range": (0, start)}
            matrix.set_info(base_margin=base.booster.predict(matrix, output_margin=True, **before))
            test_margin = self._predict(base.booster, test, predict_type="margin", **before)
        params = {**self.params, "colsample_bytree": (is_kept.sum() + 0.5) / len(is_kept)}
        booster = _train(params, matrix, self.n_rounds - start)
        return self._score(self._predict(booster, test, base_margin=test_margin), fold)

    def _fit(self, subset: Subset, fold: int) -> tuple[Any, Floats]:
        design = self.problem.encoded(fold)
        if design is None or (design.may_be_sparse and self.problem.model.steps):
            return None, left_to_refit()
        columns = design.layout.columns(subset)
        if not len(columns):
            return None, left_to_refit()
        try:
            booster = _train(self.params, self._bin(columns, fold).matrix, self.n_rounds)
            predictions = self._predict(booster, design.take(design.test, columns))
        except Exception:
            return None, left_to_refit()
        return booster, self._score(predictions, fold)

    def _bin(self, columns: Indices, fold: int) -> _Binned:
        import xgboost

        design, model = fold_data_of(self.problem, fold), self.problem.model
        rows, weights = self.problem.folds[fold].train, model.routes.fit_weights
        train, y = design.take(design.train, columns), self.problem.data.y[rows]
        if weights is not None:
            weights = np.asarray(weights)[rows]
        elif isinstance(design.train, np.ndarray) and design.train.dtype.kind in "biuf":
            # With so few values each gets a bin of its own, whatever the weights.
            n_values = min(model.final.max_bin or 256, 256) // 4
            merger = self.problem.cached(
                "merger", fold, lambda: RowMerger(design.train, y, n_values)
            )
            if merged := merger.merge(columns):
                train, y, weights = train[merged[0]], y[merged[0]], merged[1]
        matrix = xgboost.QuantileDMatrix(
            train,
            y,
            weight=weights,
            missing=model.final.missing,
            max_bin=model.final.max_bin,
            enable_categorical=model.final.enable_categorical,
            nthread=1,
        )
        return _Binned(matrix, size_in_bytes(train) // 4)

    def _predict(self, booster: Any, X: Any, **options: Any) -> Floats:
        return booster.inplace_predict(X, missing=self.problem.model.final.missing, **options)

    def _score(self, predicted: Floats, fold: int) -> Floats:
        if not self.problem.model.classifies:
            return score_block(self.problem, fold, RegressionPredictions(predicted[None]))
        by_class = np.stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted.T
        return score_block(self.problem, fold, ProbabilityPredictions(by_class[None]))


class Boosting(FastEngine):
    name = "boosting"
    is_cheap = False

    def __init__(self, trainer: _Trainer) -> None:
        self._trainer = trainer
        self._kind = JobKind("boosting", "processes", trainer.problem.timing_key)

    @classmethod
    def serves(cls, estimator: Any) -> bool:
        # By name, because XGBoost need not be installed.
        module, name = type(estimator).__module__, type(estimator).__name__
        return module == "xgboost.sklearn" and name in ("XGBClassifier", "XGBRegressor")

    @classmethod
    def prepare(cls, problem: Problem) -> Plan[Self]:
        final, data = problem.model.final, problem.data
        require_params(final, _PARAMS)
        require_all_classes(problem)
        params = {**final.get_xgb_params(), "n_jobs": 1}
        if problem.model.classifies:
            classes = np.arange(len(data.classes))
            if not np.array_equal(data.classes, classes):
                raise EngineUnsuitable("XGBoost needs the classes 0, 1, ...")
            if len(classes) > 2:
                params |= {"objective": "multi:softprob", "num_class": len(classes)}
        yield []
        return cls(_Trainer(problem, params, final.get_num_boosting_rounds()))

    @classmethod
    def trial_params(cls, params: dict[str, Any], classes: Any) -> dict[str, Any]:
        # Stumps with a high learning rate start on features one by one, which tests resuming.
        changes = {"n_estimators": 6, "max_depth": 1, "learning_rate": 0.8}
        by_class = {"base_score": None} if np.ndim(params["base_score"]) else {}
        limits = capped(params, gamma=0.1, reg_alpha=0.1, reg_lambda=2, min_child_weight=2)
        return changes | by_class | limits

    def fill(self, step: CandidateScores) -> Plan[None]:
        trainer, moves = self._trainer, step.moves.tolist()
        places = step.open_places()
        drops = [(fold, row) for fold, row in places if moves[row] in step.base]
        # Resuming needs a fit of the base subset first, which a few candidates would not repay.
        folds = [fold for fold in step.open_folds() if sum(f == fold for f, _ in drops) > 3]
        answers = yield [
            Job(self._kind, partial(trainer.base, step.base, fold), trainer.n_rounds)
            for fold in folds
        ]
        bases = {fold: answer for fold, answer in zip(folds, answers, strict=True) if answer[0]}
        jobs = []
        for fold, row in places:
            move, enter = moves[row], partial(step.enter, fold, np.array([row]))
            call = partial(trainer.from_scratch, step.base, move, fold)
            n_rounds = trainer.n_rounds
            if fold in bases and (move == STAY or move in step.base):
                base, score = bases[fold]
                n_rounds -= trainer.n_rounds if move == STAY else base.first_rounds[move]
                call = partial(trainer.resumed, base, move, fold)
                if not n_rounds:
                    enter(score)
                    continue
            if step.subset(row):
                jobs.append(Job(self._kind, call, n_rounds + 2, 1, enter, left_to_refit))
        yield jobs


def _train(params: dict[str, Any], matrix: Any, n_rounds: int) -> Any:
    """`xgboost.train`, without the callbacks that take a fifth of a small fit."""
    import xgboost

    booster = xgboost.Booster(params, [matrix])
    for number in range(n_rounds):
        booster.update(matrix, number)
    return booster
