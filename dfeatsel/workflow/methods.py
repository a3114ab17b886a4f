"""The selectors that `--method` names. The package loads them lazily, so `--help` can read this."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import dfeatsel
from dfeatsel.importance.names import MEASURES
from dfeatsel.workflow.wording import require_known

if TYPE_CHECKING:
    from dfeatsel.workflow.settings import MethodSettings, SearchSettings

DEFAULT_MEASURE = "permutation"
DEFAULT_VOTERS = ("lasso", "mutual_info", "permutation")
# Steps without a gain after which a forward search of no given size stops.
_PATIENCE = 3
# Above so many features, elimination drops a tenth at a time.
_ONE_BY_ONE = 30
_KEPT_IF_SET = "feature_groups", "random_state"
_SIZE_KINDS = {int: "a count", float: "a share", tuple: "a range", str: "'best' or 'parsimonious'"}


@dataclass(frozen=True)
class SelectorArgs:
    """What a selector is built from."""

    model: Any
    n_features: int
    # Given to each selector that has a parameter of the name.
    shared: dict[str, Any] = field(default_factory=dict)
    # Whether a selector with no model would take the target for the right kind.
    task_is_evident: bool = True
    n_classes: int = 0
    # Whether the user chose the model. If not, auto uses its own trees.
    model_is_given: bool = False
    # What auto gets in place of `shared`, because it makes its own folds.
    for_auto: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Method:
    build: Callable[["MethodSettings", SelectorArgs], Any]
    # The kinds of `n_features` that it takes: a count, a share, a range or a word.
    sizes: tuple[type, ...] = ()
    options: tuple[str, ...] = ()


def _auto(choice: "MethodSettings", args: SelectorArgs) -> Any:
    return dfeatsel.AutoSelector(
        args.model if args.model_is_given else None,
        max_loss=choice.max_loss,
        n_features_to_select=choice.n_features,
    )


def _sequential(
    direction: str, floating: bool, choice: "MethodSettings", args: SelectorArgs
) -> Any:
    return dfeatsel.SequentialFeatureSelector(
        args.model,
        direction=direction,
        floating=floating,
        n_features_to_select=choice.n_features or "parsimonious",
        patience=_PATIENCE if choice.n_features is None and direction == "forward" else None,
        race=choice.race,
    )


def _exhaustive(choice: "MethodSettings", args: SelectorArgs) -> Any:
    size: Any = choice.n_features
    least, most = size if isinstance(size, tuple) else (size or 0, size)
    return dfeatsel.ExhaustiveFeatureSelector(args.model, min_features=least, max_features=most)


def _stepwise(_: "MethodSettings", args: SelectorArgs) -> Any:
    # Stepwise regression would treat the class codes as quantities.
    if args.n_classes > 2:
        raise ValueError(
            f"stepwise takes numbers or two classes, and the target has {args.n_classes} classes. "
            "Use --method forward, or --task regression if they are quantities."
        )
    return dfeatsel.StepwiseSelector()


def _elimination(kind: Any, default_size: Any, choice: "MethodSettings", args: SelectorArgs) -> Any:
    sizes = [args.n_features]
    while sizes[-1] > 1:
        sizes.append(sizes[-1] - (sizes[-1] // 10 if sizes[-1] > _ONE_BY_ONE else 1))
    return kind(
        args.model,
        n_features_to_select=choice.n_features or default_size,
        importance_getter=choice.measure or "auto",
        step=sizes,
    )


def _pruning(choice: "MethodSettings", args: SelectorArgs) -> Any:
    return dfeatsel.PruningSelector(args.model, method=choice.measure or DEFAULT_MEASURE)


def _boruta(choice: "MethodSettings", args: SelectorArgs) -> Any:
    if choice.measure is None and args.task_is_evident:
        return dfeatsel.BorutaSelector()
    return dfeatsel.BorutaSelector(args.model, method=choice.measure or "model")


def _top(measure: str, choice: "MethodSettings", args: SelectorArgs) -> Any:
    size: Any = choice.n_features
    return dfeatsel.ImportanceSelector(measure, estimator=args.model, n_features_to_select=size)


def _stability(choice: "MethodSettings", args: SelectorArgs) -> Any:
    # The root of the number of features bounds the expected false picks at about two.
    size = math.ceil(math.sqrt(args.n_features)) + len(args.shared.get("fixed_features") or ())
    sized = choice.model_copy(
        update={"n_features": choice.n_features or min(size, args.n_features)}
    )
    # Folds that are given as row positions mean nothing on a resample.
    if not hasattr(args.shared.get("cv"), "split"):
        args = replace(args, shared={k: v for k, v in args.shared.items() if k != "cv"})
    return dfeatsel.StabilitySelector(_share(_top(choice.measure or "model", sized, args), args))


def _consensus(choice: "MethodSettings", args: SelectorArgs) -> Any:
    size = choice.n_features
    voters = [
        type(choice)(name=name, n_features=size if isinstance(size, METHODS[name].sizes) else None)
        for name in choice.voters or DEFAULT_VOTERS
    ]
    return _vote(voters, args)


def _vote(voters: list["MethodSettings"], args: SelectorArgs) -> Any:
    named, seen = [], Counter[str]()
    for voter in voters:
        seen[voter.name] += 1
        name = voter.name if seen[voter.name] == 1 else f"{voter.name} {seen[voter.name]}"
        named.append((name, _build(voter, args)))
    return dfeatsel.ConsensusSelector(named)


def _search(direction: str, floating: bool) -> Method:
    return Method(partial(_sequential, direction, floating), (int, float, tuple, str), ("race",))


METHODS = {
    "auto": Method(_auto, (int, float, tuple, str)),
    "boruta": Method(_boruta, (), ("measure",)),
    "forward": _search("forward", False),
    "backward": _search("backward", False),
    "floating_forward": _search("forward", True),
    "floating_backward": _search("backward", True),
    "exhaustive": Method(_exhaustive, (int, tuple)),
    "stepwise": Method(_stepwise),
    "rfe": Method(lambda *a: _elimination(dfeatsel.RFE, None, *a), (int, float), ("measure",)),
    "rfecv": Method(
        lambda *a: _elimination(dfeatsel.RFECV, "parsimonious", *a), (str,), ("measure",)
    ),
    "pruning": Method(_pruning, (), ("measure",)),
    "stability": Method(_stability, (int, float), ("measure",)),
    "consensus": Method(_consensus, (int, float), ("voters",)),
    **{name: Method(partial(_top, name), (int, float)) for name in MEASURES},
}


def build_selector(
    choices: list["MethodSettings"], search: "SearchSettings", args: SelectorArgs
) -> Any:
    """Several methods vote."""
    selector = _build(choices[0], args) if len(choices) == 1 else _share(_vote(choices, args), args)
    known = selector.get_params()
    for option in ("max_time", "max_fit_time", "on_error", "min_votes"):
        value = getattr(search, option)
        if value is None:
            continue
        # Only the outermost selector keeps the time, but any inside it may skip errors.
        inner = [name for name in known if option == "on_error" and name.endswith("__on_error")]
        names = [option] if option in known else inner
        if not names:
            label = " or ".join(choice.name for choice in choices)
            raise ValueError(f"{option} does not apply to the method {label}.")
        selector.set_params(**dict.fromkeys(names, value))
    return selector


def _build(choice: "MethodSettings", args: SelectorArgs) -> Any:
    if choice.selector is not None:
        selector = _completed(choice, args)
    else:
        _check_options(choice)
        selector = _share(METHODS[choice.name].build(choice, args), args)
    known = selector.get_params()
    for name in choice.params:
        if (
            choice.name == "auto"
            and name not in known
            and (owners := _methods_with(name, choice, args))
        ):
            raise ValueError(
                f"auto, the default method, has no parameter {name!r}. Add --method {owners[0]}"
                + (f", or another that has it: {', '.join(owners[1:6])}." if owners[1:] else ".")
            )
    require_known(choice.params, known, f"{choice.name} has no parameter")
    return selector.set_params(**choice.params)


def _check_options(choice: "MethodSettings") -> None:
    require_known([choice.name, *choice.voters], METHODS, "There is no method")
    if choice.measure is not None:
        require_known([choice.measure], MEASURES, "There is no measure")
    method = METHODS[choice.name]
    for option in ("measure", "race", "voters"):
        if getattr(choice, option) and option not in method.options:
            first, *others = (name for name, each in METHODS.items() if option in each.options)
            raise ValueError(
                f"{option} does not apply to {choice.name}. It needs --method {first}"
                + (f", or {', '.join(others)}." if others else ".")
            )
    if choice.n_features is not None and not isinstance(choice.n_features, method.sizes):
        kinds = " or ".join(_SIZE_KINDS[kind] for kind in method.sizes)
        raise ValueError(
            f"For {choice.name}, the number of features must be {kinds}."
            if kinds
            else f"{choice.name} finds the number of features itself. To set it, use --method auto."
        )


def _methods_with(parameter: str, choice: "MethodSettings", args: SelectorArgs) -> list[str]:
    built = {name: each.build(type(choice)(), args) for name, each in METHODS.items()}
    return [name for name, selector in built.items() if parameter in selector.get_params()]


def _share(selector: Any, args: SelectorArgs) -> Any:
    shared = args.shared | (args.for_auto if isinstance(selector, dfeatsel.AutoSelector) else {})
    own = selector.get_params(deep=False)
    return selector.set_params(**{name: shared[name] for name in shared.keys() & own})


def _completed(choice: "MethodSettings", args: SelectorArgs) -> Any:
    """A copy of the user's selector, in which the run fills in what the user left unset."""
    from dfeatsel.problem.cloning import clone

    own = choice.selector.get_params(deep=False)
    sized = "n_features_to_select" in own
    if choice.measure or choice.race or choice.voters or (choice.n_features and not sized):
        raise ValueError(
            f"n_features, measure, race and voters do not apply to {choice.name}. Set the "
            "selector's own parameters."
        )
    changes = {"n_features_to_select": choice.n_features, "max_loss": choice.max_loss}
    changes = {name: value for name, value in changes.items() if name in own and value is not None}
    # These two have a default model of their own.
    has_trees = isinstance(choice.selector, dfeatsel.AutoSelector | dfeatsel.BorutaSelector)
    if own.get("estimator", "") is None and (args.model_is_given or not has_trees):
        changes["estimator"] = args.model
    if own.get("feature_groups") and args.shared.get("feature_groups"):
        changes["feature_groups"] = args.shared["feature_groups"] | dict(own["feature_groups"])
    kept = {name: own[name] for name in _KEPT_IF_SET if own.get(name) is not None}
    return _share(clone(choice.selector), args).set_params(**kept | changes)
