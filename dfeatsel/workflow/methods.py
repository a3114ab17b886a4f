"""The selectors that `--method` names. The package loads them lazily, so `--help` can read this."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import dfeatsel
from dfeatsel.importance.names import MEASURES
from dfeatsel.workflow.wording import require_known

if TYPE_CHECKING:
    from dfeatsel.workflow.settings import MethodSettings, SearchSettings

DEFAULT_METHOD = "boruta"
DEFAULT_METHOD_FOR_A_SIZE = "forward"
DEFAULT_MEASURE = "permutation"
DEFAULT_VOTERS = ("lasso", "mutual_info", "permutation")
# Steps without a gain after which a forward search of no given size stops.
_PATIENCE = 3
# Above so many features, elimination drops a tenth at a time.
_ONE_BY_ONE = 30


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


@dataclass(frozen=True)
class Method:
    build: Callable[["MethodSettings", SelectorArgs], Any]
    # The kinds of `n_features` that it takes: a count, a share, a range or a word.
    sizes: tuple[type, ...] = ()
    options: tuple[str, ...] = ()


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
    # It would take the classes' numbers for quantities.
    if args.n_classes > 2:
        raise ValueError(
            f"stepwise takes numbers or two classes, and the target has {args.n_classes} classes. "
            "Use forward, or --task regression if they are quantities."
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
    selector = _share(METHODS[choice.name].build(choice, args), args)
    require_known(choice.params, selector.get_params(), f"{choice.name} has no parameter")
    return selector.set_params(**choice.params)


def _share(selector: Any, args: SelectorArgs) -> Any:
    own = selector.get_params(deep=False)
    return selector.set_params(**{name: args.shared[name] for name in args.shared.keys() & own})
