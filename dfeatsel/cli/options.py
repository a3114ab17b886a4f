"""The options that commands share. Each is named as its key in a job file is."""

import tomllib
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click
from click import option

from dfeatsel.importance.names import MEASURES
from dfeatsel.workflow.methods import (
    DEFAULT_METHOD,
    DEFAULT_METHOD_FOR_A_SIZE,
    DEFAULT_VOTERS,
    METHODS,
)
from dfeatsel.workflow.models import DEFAULT_MODEL, MODELS

Decorator = Callable[[Any], Any]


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


reading = _all_of(
    option("--separator", help="The character between fields. By default it is detected."),
    option("--decimal", help="The decimal mark, '.' or ','."),
    option("--encoding", help="The text encoding, such as cp1252."),
    option("--skip-rows", type=click.IntRange(0), help="Lines to skip above the header."),
    option("--header/--no-header", default=None, help="Whether the first row holds the names."),
    option("--missing", multiple=True, help="A value that means missing. May be repeated."),
    option("--sheet", help="The sheet of an Excel file."),
    option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    _column("--text-column", "text_columns", multiple=True, help="Read it as text. Repeatable."),
    option("--skip-bad-rows", is_flag=True, default=None, help="Leave out malformed rows."),
)

problem = _all_of(
    _column("--target", required=True, help="The column to predict."),
    option(
        "--task",
        type=click.Choice(["classification", "regression"]),
        help="By default it is inferred from the target.",
    ),
    option("--model", type=click.Choice([*MODELS]), default=DEFAULT_MODEL, help="What is scored."),
    _params("--model-param", "model_params", help="A parameter of the model. May be repeated."),
    option("--scoring", help="A scikit-learn metric. By default r2, roc_auc or neg_log_loss."),
    option("--cv", default=5, help="The number of folds."),
    _column("--drop", multiple=True, help="A column to leave out. May be repeated."),
    _column("--keep", multiple=True, help="A column to use in any case. May be repeated."),
    _column("--group-column", help="Rows of one group are never split."),
    _column("--time-column", help="Learn from earlier rows, and score on later ones."),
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
        help=f"One of {', '.join(METHODS)}. By default {DEFAULT_METHOD}, or "
        f"{DEFAULT_METHOD_FOR_A_SIZE} with --n-features.",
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
