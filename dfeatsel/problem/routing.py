"""Decides which of `fit`'s extra arguments go to the estimator, the scorer and the splitter."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from dfeatsel.data.dataset import Dataset
from dfeatsel.problem.columnwise import flat_steps
from dfeatsel.scoring.scorer import is_dask_ml_wrapper

Params = dict[str, Any]
# The parameters of `fit` through which sample weights can be passed.
_WEIGHT_TAKERS = ("sample_weight", "params", "fit_params", "kwargs")


@dataclass(frozen=True)
class Routes:
    fit: Params
    score: Params
    split: Params
    # Whether scikit-learn's metadata routing delivers `fit` within the estimator.
    by_request: bool
    # Whether `fit` is empty or holds only the final step's sample weights.
    weights_only: bool
    # Whether metadata routing delivers `fit` although the scorer has left its request unset.
    is_partly_by_request: bool = False

    @property
    def fit_weights(self) -> Any:
        """The final step's sample weights or None, where `weights_only`."""
        return next(iter(self.fit.values()), None)

    @property
    def same_weights(self) -> bool:
        """Whether fitting and scoring weigh rows alike, where `weights_only`."""
        return self.score.get("sample_weight") is self.fit_weights


def make_router(owner: Any, estimator: Any, scorer: Any, cv: Any) -> MetadataRouter:
    router = MetadataRouter(owner=owner)
    children = {"estimator": (estimator, "fit"), "scorer": (scorer, "score")}
    if hasattr(cv, "split"):
        children["splitter"] = (cv, "split")
    for name, (child, method) in children.items():
        router.add(method_mapping=MethodMapping().add(caller="fit", callee=method), **{name: child})
    return router


def asks_for_groups(consumer: Any, method: str) -> bool:
    try:
        return bool(get_routing_for_object(consumer).consumes(method, ["groups"]))
    except NotImplementedError:
        return False


def route(data: Dataset, estimator: Any, scorer: Any, cv: Any) -> Routes:
    """Follow metadata requests where routing is on and they are set. Otherwise weights count in
    fitting and in scoring, groups in splitting, and the rest in fitting. `estimator` is None
    if there is nothing to fit."""
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    split = {} if data.groups is None else {"groups": data.groups}
    if estimator is None:
        return Routes({}, weights, split, False, True)
    if get_config()["enable_metadata_routing"]:
        asks = split and (asks_for_groups(estimator, "fit") or asks_for_groups(scorer, "score"))
        if weights or data.params or asks:
            return _by_request(data, estimator, scorer, cv, weights, split)
    fit = _by_name(estimator, data, follows_requests=False) | data.params
    return Routes(fit, weights, split, False, not data.params and _is_plain(estimator, fit))


def _by_request(
    data: Dataset, estimator: Any, scorer: Any, cv: Any, weights: Params, split: Params
) -> Routes:
    """The estimator, the scorer and the splitter each fall back to the default on their own."""
    router = make_router("the selector", estimator, scorer, cv)
    router.validate_metadata(method="fit", params=data.params)
    given = weights | split | data.params
    score = _requested(scorer, "score", given)
    fit = _requested(estimator, "fit", given)
    if hasattr(cv, "split"):
        split = split | (_requested(cv, "split", given) or {})
    if score is None and not data.params and not (fit and _holds_estimators(estimator)):
        # Pass the weights without metadata routing where the result is the same. That keeps the
        # fast engines on, and refuses an estimator that cannot take weights.
        fit = None
    if fit is not None:
        plain = not fit or (set(fit) == {"sample_weight"} and flat_steps(estimator)[1:] == [])
        return Routes(fit, weights if score is None else score, split, True, plain, score is None)
    not_for_fit = router.consumes("fit", data.params) - _consumed(estimator, data.params)
    params = {name: value for name, value in data.params.items() if name not in not_for_fit}
    fit = _by_name(estimator, data, follows_requests=True) | params
    plain = not params and _is_plain(estimator, fit)
    return Routes(fit, weights if score is None else score, split, False, plain)


def _holds_estimators(estimator: Any) -> bool:
    """Whether a step routes metadata on to estimators inside it."""
    routings = map(get_routing_for_object, flat_steps(estimator))
    return any(isinstance(routing, MetadataRouter) for routing in routings)


def _is_plain(estimator: Any, fit: Params) -> bool:
    """Whether `fit` holds nothing but the `sample_weight` of the pipeline's final step."""
    prefix = next(at for at, part in _nested(estimator) if not isinstance(part, Pipeline))
    return fit.keys() <= {f"{prefix}sample_weight"}


def _consumed(estimator: Any, names: Iterable[str]) -> set[str]:
    return get_routing_for_object(estimator).consumes("fit", names)


def _requested(consumer: Any, method: str, given: Params) -> Params | None:
    """What the consumer asks for, or None if it or a part of it has left a request unset."""
    mapping = MethodMapping().add(caller="fit", callee=method)
    router = MetadataRouter(owner="the selector").add(method_mapping=mapping, consumer=consumer)
    inner = get_routing_for_object(consumer)
    if "groups" in given and not asks_for_groups(consumer, method):
        given = {name: value for name, value in given.items() if name != "groups"}
    try:
        routed = dict(router.route_params(caller="fit", params=given).consumer[method])
        if isinstance(inner, MetadataRouter):
            inner.route_params(caller=method, params=routed)
    except UnsetMetadataPassedError:
        return None
    return routed


def _by_name(estimator: Any, data: Dataset, follows_requests: bool) -> Params:
    """The weights and groups, spelled as `fit` takes them without metadata routing."""
    fit: Params = {}
    prefix, learner = _last_learner(estimator)
    if data.weights is not None and not (follows_requests and _declines_weights(learner)):
        if not any(has_fit_parameter(learner, name) for name in _WEIGHT_TAKERS):
            raise ValueError(
                f"sample_weight was given, but {type(learner).__name__}.fit takes no "
                "sample_weight. Use an estimator that does, or leave the weights out."
            )
        fit[f"{prefix}sample_weight"] = data.weights
    if data.weights is not None and follows_requests:
        for at, step in _first_steps(estimator):
            if _consumed(step, ["sample_weight"]):
                fit[f"{at}sample_weight"] = data.weights
    if data.groups is not None:
        for at, part in _nested(estimator):
            if _is_search(part) and asks_for_groups(part.cv, "split"):
                fit[f"{at}groups"] = data.groups
                break
    return fit


def _nested(estimator: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The estimator and, in turn, those that it passes `fit`'s arguments on to, each with the
    prefix of its arguments' names."""
    yield prefix, estimator
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        yield from _nested(last, f"{prefix}{name}__")
    elif isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        yield from _nested(estimator.regressor, prefix)
    elif _is_search(estimator) or is_dask_ml_wrapper(estimator):
        yield from _nested(estimator.estimator, prefix)


def _last_learner(estimator: Any) -> tuple[str, Any]:
    return [*_nested(estimator)][-1]


def _first_steps(estimator: Any) -> Iterator[tuple[str, Any]]:
    for prefix, part in _nested(estimator):
        for name, step in part.steps[:-1] if isinstance(part, Pipeline) else ():
            if hasattr(step, "set_fit_request"):
                yield f"{prefix}{name}__", step


def _is_search(estimator: Any) -> bool:
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit", "error_score"))


def _declines_weights(learner: Any) -> bool:
    """Whether its request is False, or is for weights under another name."""
    while isinstance(requests := get_routing_for_object(learner), MetadataRouter):
        if getattr(learner, "estimator", None) is None:
            return False
        learner = _last_learner(learner.estimator)[1]
    return requests.fit.requests.get("sample_weight") not in (None, True, "sample_weight")
