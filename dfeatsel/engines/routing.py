"""Decides which of `fit`'s extra arguments go to the estimator, the scorer and the splitter."""

from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from dfeatsel.data.dataset import Dataset
from dfeatsel.engines.columnwise import flat_steps


@dataclass(frozen=True)
class Routes:
    fit: dict[str, Any]
    score: dict[str, Any]
    split: dict[str, Any]
    # Whether scikit-learn's metadata routing delivers `fit` within the estimator.
    by_request: bool
    # Whether `fit` is empty or holds only the final step's sample weights.
    weights_only: bool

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


def route(data: Dataset, estimator: Any, scorer: Any, cv: Any) -> Routes:
    """Follow metadata requests where routing is on and they are set. Otherwise weights count in
    fitting and in scoring, groups in splitting, and the rest in fitting. `estimator` is None
    if there is nothing to fit."""
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    split = {} if data.groups is None else {"groups": data.groups}
    if estimator is None:
        return Routes({}, weights, split, False, True)
    if get_config()["enable_metadata_routing"] and (weights or data.params):
        router = make_router("the selector", estimator, scorer, cv)
        asked = {name: value for name, value in split.items() if router.consumes("fit", [name])}
        try:
            routed = process_routing(router, "fit", **weights, **asked, **data.params)
            if isinstance(inner := get_routing_for_object(estimator), MetadataRouter):
                inner.route_params(caller="fit", params=routed.estimator.fit)
        except UnsetMetadataPassedError:
            pass
        else:
            fit = dict(routed.estimator.fit)
            split = {**split, **routed.get("splitter", {}).get("split", {})}
            plain = not fit or (set(fit) == {"sample_weight"} and flat_steps(estimator)[1:] == [])
            return Routes(fit, dict(routed.scorer.score), split, True, plain)
    fit = {_weights_key(estimator): data.weights} if weights else {}
    return Routes({**fit, **data.params}, weights, split, False, not data.params)


def _weights_key(estimator: Any) -> str:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_weights_key(last)}"
    if not any(has_fit_parameter(estimator, name) for name in _WEIGHT_TAKERS):
        raise ValueError(
            f"sample_weight was given, but {type(estimator).__name__}.fit takes no sample_weight. "
            "Use an estimator that does, or leave the weights out."
        )
    return "sample_weight"


_WEIGHT_TAKERS = ("sample_weight", "params", "fit_params", "kwargs")
