"""The `dfeatsel` command. Heavy imports wait until a command runs, so `--help` is instant."""

import json
from typing import Any

import click

from dfeatsel.core.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Find the columns that a model needs."""


@main.command()
@click.argument("data")
@click.option("--target", required=True, help="The column to predict.")
@click.option("--method", type=click.Choice(["forward", "backward"]), default="forward")
@click.option("--model", type=click.Choice(["linear", "ridge", "logistic", "forest", "xgboost"]))
@click.option("--n-features", default="parsimonious", help="A count, 'best' or 'parsimonious'.")
@click.option("--scoring", help="A scikit-learn metric.")
@click.option("--cv", default=5, help="The number of folds.")
@click.option("--drop", multiple=True, help="A column to leave out. May be repeated.")
@click.option("--holdout", default=0.2, help="The share of rows kept from the search.")
@click.option("--seed", default=0)
@click.option("--scheduler", help="The address of a Dask scheduler. By default, local cores.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def select(data: str, as_json: bool, n_features: str, **options: Any) -> None:
    """Select features from a CSV or Parquet file."""
    from dfeatsel.cli.study import Settings, run_study
    from dfeatsel.data.reading import read_table

    size = int(n_features) if n_features.isdigit() else n_features
    try:
        outcome = run_study(read_table(data), Settings(n_features=size, **options))
    except (OSError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    _show(*outcome, as_json=as_json)


@main.command()
def demo() -> None:
    """Run a selection on scikit-learn's breast cancer table."""
    from sklearn.datasets import load_breast_cancer

    from dfeatsel.cli.study import Settings, run_study

    click.echo("Which of 30 measurements tell benign from malignant tumours?\n")
    _show(*run_study(load_breast_cancer(as_frame=True).frame, Settings("target")), as_json=False)


def _show(result: Any, holdout_score: float | None, as_json: bool) -> None:
    if as_json:
        summary = {"selected": result.selected, "cv_score": result.score, "engine": result.engine}
        click.echo(json.dumps({**summary, "holdout_score": holdout_score}))
    else:
        click.echo(repr(result))
        if holdout_score is not None:
            click.echo(f"Holdout      {holdout_score:.5g} on rows that the search never saw")
