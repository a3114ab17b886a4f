"""The options that commands share. Each is named as its key in a job file is."""

import tomllib
from collections.abc import Callable
from dataclasses import Field, fields
from functools import reduce
from pathlib import Path
from typing import Any, get_args

import click
from click import option

from dfeatsel.core.docstrings import entries, sections
from dfeatsel.data.reading.options import ReadOptions
from dfeatsel.importance.names import MEASURES
from dfeatsel.workflow.methods import DEFAULT_VOTERS, METHODS
from dfeatsel.workflow.models import DEFAULT_MODEL, MODELS

Decorator = Callable[[Any], Any]
# The flags of the reading options that are not simply named after their field.
_FLAGS = {
    "header": "--header/--no-header",
    "day_first": "--day-first/--month-first",
    "text_columns": "--text-column",
}


def _all_of(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda done, each: each(done), decorators[::-1], command)


def _parse_params(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    params = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE.")
        try:
            params[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            params[name] = {"None": None, "True": True, "False": False}.get(text, text)
    return params


def _params(*names: str, help: str) -> Decorator:
    return option(*names, multiple=True, metavar="NAME=VALUE", callback=_parse_params, help=help)


def _column(*names: str, **settings: Any) -> Decorator:
    return option(*names, metavar="COLUMN", **settings)


def _reading_option(field: Field[Any]) -> Decorator:
    """The flag for a field of `ReadOptions`, with the description that its docstring gives."""
    described = entries(sections(ReadOptions.__doc__ or "")[1].get("Parameters", ""))
    text = " ".join(described.get(field.name, "").partition("\n")[2].split())
    flag = _FLAGS.get(field.name, f"--{field.name.replace('_', '-')}")
    kind = get_args(field.type)[0]
    if field.default == ():
        return option(flag, field.name, multiple=True, help=f"{text} May be repeated.")
    if kind is bool:
        return option(flag, field.name, is_flag=True, default=None, help=text)
    return option(flag, field.name, type=kind, help=text)


reading = _all_of(*map(_reading_option, fields(ReadOptions)))

problem = _all_of(
    _column("--target", required=True, help="The column to predict."),
    option(
        "--task",
        type=click.Choice(["classification", "regression"]),
        help="By default it is inferred from the target.",
    ),
    option(
        "--model",
        type=click.Choice([*MODELS]),
        help=f"What is scored. By default auto's own trees, and for other methods {DEFAULT_MODEL}.",
    ),
    _params("--model-param", "model_params", help="A parameter of the model. May be repeated."),
    option("--scoring", help="A scikit-learn metric. By default r2, roc_auc or neg_log_loss."),
    option(
        "--cv", type=int, help="The number of folds. By default auto chooses, and others use 5."
    ),
    _column("--drop", multiple=True, help="A column to leave out. May be repeated."),
    _column("--keep", multiple=True, help="A column to use in any case. May be repeated."),
    _column("--group-column", help="Rows of one group are never split."),
    _column("--time-column", help="Learn from earlier rows, and score on later ones."),
    option("--gap", help="The rows, or the time such as 7D, left between training and scoring."),
    _column("--weight-column", help="How much each row counts."),
    option("--max-rows", type=int, help="Work on a seeded sample of so many rows."),
    option("--shuffle", is_flag=True, help="Shuffle even rows that are in date order."),
    option("--seed", default=0, help="Seeds every random choice."),
    option("--scheduler", metavar="ADDRESS", help="A Dask scheduler. By default, local cores."),
    option("--n-jobs", type=int, help="Local cores to use. By default all."),
)

selection = _all_of(
    option(
        "--method",
        type=click.Choice([*METHODS]),
        metavar="METHOD",
        help=f"One of {', '.join(METHODS)}. By default auto, or forward with --race.",
    ),
    option(
        "--max-loss",
        type=float,
        help="The score that may be given up for a smaller set, in the metric's units. By default "
        "0.5% of the gain over no columns.",
    ),
    option(
        "--n-features",
        metavar="SIZE",
        help="A count, a share such as 0.25, a range such as 3-8, 'best' or 'parsimonious'.",
    ),
    option(
        "--measure",
        type=click.Choice(MEASURES),
        metavar="MEASURE",
        help="What rfe, rfecv, pruning, boruta and stability rank by: permutation, shap, ...",
    ),
    option(
        "--voter",
        "voters",
        type=click.Choice([*METHODS]),
        metavar="METHOD",
        multiple=True,
        help=f"A method of the consensus. May be repeated. By default {', '.join(DEFAULT_VOTERS)}.",
    ),
    _params("--param", "params", help="A parameter of the method's selector. May be repeated."),
    option("--race", is_flag=True, help="Screen candidates cheaply: faster, but approximate."),
    option(
        "--max-time", type=float, metavar="SECONDS", help="End the search with its best so far."
    ),
    option("--holdout", default=0.2, help="The share of rows kept from the search. 0 uses all."),
)

quiet = option("--quiet", "-q", is_flag=True, help="Log only warnings and errors.")
as_json = option("--json", "as_json", is_flag=True, help="Print one JSON object.")
output = _all_of(
    option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="A folder for the results and the checkpoint.",
    ),
    as_json,
    quiet,
)
