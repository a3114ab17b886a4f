"""The `dfeatsel` command. Heavy imports wait until a command runs, so `--help` is instant."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dfeatsel.cli import options
from dfeatsel.cli.terminal import Exit, reporting, reserving_standard_output
from dfeatsel.core.version import __version__
from dfeatsel.importance.names import MEASURES
from dfeatsel.render.metrics import counted
from dfeatsel.workflow.logs import logger
from dfeatsel.workflow.methods import DEFAULT_MEASURE
from dfeatsel.workflow.wording import require_known

if TYPE_CHECKING:
    from dfeatsel.workflow.study import Study

_SAVED = click.Path(exists=True, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_ANSWER = "dfeatsel.standard_output"


class _Command(click.Command):
    def invoke(self, context: click.Context) -> Any:
        quiet = context.params.pop("quiet", False)
        with (
            reporting(quiet, "job" if self.name == "run" else "command"),
            reserving_standard_output() as stream,
        ):
            context.meta[_ANSWER] = stream
            return super().invoke(context)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def main() -> None:
    """Find the columns that a model needs."""


main.command_class = _Command


@main.command()
@click.argument("path", metavar="DATA")
@options.problem
@options.selection
@options.output
@options.reading
def select(out: Path | None, as_json: bool, **given: Any) -> None:
    """Select features from a CSV, Parquet or Excel file, or a folder of files."""
    _select(given, out, as_json)


@main.command()
@options.output
def demo(out: Path | None, as_json: bool) -> None:
    """Run a selection on scikit-learn's breast cancer table."""
    from sklearn.datasets import load_breast_cancer

    logger.info("Which of 30 measurements tell benign from malignant tumours?")
    cancer = load_breast_cancer(as_frame=True)
    frame = cancer.data.assign(diagnosis=cancer.target_names[cancer.target])
    given = {"path": "scikit-learn's breast cancer table", "target": "diagnosis"}
    _select(given, out, as_json, frame)


@main.command()
@click.argument("path", metavar="DATA")
@options.problem
@click.option("--method", type=click.Choice(MEASURES), default=DEFAULT_MEASURE, help="The measure.")
@click.option(
    "--bootstrap",
    type=click.IntRange(0),
    default=0,
    help="Measure on so many resamples, for intervals.",
)
@options.output
@options.reading
def importance(bootstrap: int, out: Path | None, as_json: bool, **given: Any) -> None:
    """Measure how much each column matters."""
    from dfeatsel.workflow.output import files, summaries
    from dfeatsel.workflow.run import check_settings, measure_importance
    from dfeatsel.workflow.settings import from_options

    settings = from_options(given | {"holdout": 0.0})
    check_settings(settings)
    if out is not None:
        files.open_folder(out, files.IMPORTANCE_FILES, settings.data.path)
    checkpoint = None if out is None else out / files.CHECKPOINT
    found, notes = measure_importance(settings, bootstrap, checkpoint)
    summarise = summaries.importance_json if as_json else summaries.importance_text
    try:
        if out is not None:
            files.save_importances(found, notes, out)
    finally:
        _answer(summarise(found, notes))


@main.command()
@click.argument("path", metavar="JOB", type=click.Path(path_type=Path))
@click.option("--check", is_flag=True, help="Only validate the job file.")
@options.as_json
@options.quiet
def run(path: Path, check: bool, as_json: bool) -> None:
    """Run the selection that a TOML file describes.

    Exit codes: 0 done, 1 failed, 2 invalid job, 3 degraded, 4 no cluster.
    """
    from dfeatsel.cli.job_files import read_job, run_job

    job = read_job(path)
    if check:
        logger.info("%s is a valid job.", path)
        return
    study = run_job(job)
    _show(study, as_json)
    if study.summary()["degraded"]:
        raise click.exceptions.Exit(Exit.DEGRADED)


@main.command()
@click.argument("saved", metavar="DIR", type=_SAVED)
@click.option("--out", type=_NEW_FILE, help="By default report.html beside the result.")
@options.quiet
def report(saved: Path, out: Path | None) -> None:
    """Draw the report of a saved result again."""
    from dfeatsel.results.selection import load_result
    from dfeatsel.workflow.output.files import REPORT, RESULT
    from dfeatsel.workflow.output.overwriting import refuse_foreign, refuse_overwriting

    source = saved / RESULT if saved.is_dir() else saved
    out = out or source.with_name(REPORT)
    refuse_overwriting(out, source)
    refuse_foreign(out, REPORT)
    load_result(saved).to_html(out)
    logger.info("Wrote %s.", out)


@main.command()
@click.argument("saved", metavar="DIR", type=_SAVED)
@click.argument("path", metavar="DATA")
@click.option("--out", type=_NEW_FILE, required=True, help="A .csv, .tsv or .parquet file.")
@click.option(
    "--keep",
    metavar="COLUMN",
    multiple=True,
    help="Another column to write, such as a key or the target. May be repeated.",
)
@click.option("--escape-formulas", is_flag=True, help="Mark text such as =A1 as text.")
@options.quiet
@options.reading
def apply(
    saved: Path, out: Path, keep: tuple[str, ...], escape_formulas: bool, **given: Any
) -> None:
    """Write the selected columns of another file."""
    from dfeatsel.data.partitioned.sources import is_partitioned
    from dfeatsel.workflow.output.files import table_writer
    from dfeatsel.workflow.output.overwriting import refuse_overwriting, refuse_own_output
    from dfeatsel.workflow.preparation.loading import load_table, matching_names
    from dfeatsel.workflow.preparation.partitioned import open_table, write_partitions
    from dfeatsel.workflow.settings import file_from_options
    from dfeatsel.workflow.study import load_study

    file = file_from_options(given)
    refuse_overwriting(out, file.path)
    refuse_own_output(out)
    is_lazy = is_partitioned(file.path)
    write = partial(write_partitions, out) if is_lazy else table_writer(out, escape_formulas)
    study = load_study(saved)
    names = [*dict.fromkeys([*keep, *map(str, study.selected)])]
    if not names:
        raise ValueError(f"The result in {saved} selects no columns, so there is nothing to write.")
    frame = open_table(file) if is_lazy else load_table(file)
    found = matching_names(names, [*map(str, study.reasons.index)], [*frame.columns])
    require_known(found, [*frame.columns], f"{file.path} has no column")
    renamed = dict(zip(found, names, strict=True))
    write(frame[[*renamed]].rename(columns=renamed))
    size = f"{counted(len(frame), 'row')} of {counted(len(renamed), 'column')}"
    logger.info("Wrote %s to %s.", size, out)


def _select(given: dict[str, Any], out: Path | None, as_json: bool, frame: Any = None) -> None:
    from dfeatsel.workflow.output import files
    from dfeatsel.workflow.run import check_settings, run_study
    from dfeatsel.workflow.settings import from_options

    settings = from_options(given)
    checkpoint = previous = None
    if out is not None:
        # Wrong options must leave no folder behind.
        check_settings(settings)
        files.open_folder(out, files.SELECTION_FILES, settings.data.path)
        checkpoint, previous = out / files.CHECKPOINT, files.previous_selection(out)
    study = run_study(settings, "command", frame, checkpoint, previous)
    # A full disk must not cost the answer, nor a closed pipe the files.
    try:
        if out is not None:
            study.save(out)
    finally:
        _show(study, as_json)


def _show(study: "Study", as_json: bool) -> None:
    _answer(json.dumps(study.summary()) if as_json else repr(study))


def _answer(text: str) -> None:
    click.echo(text, click.get_current_context().meta[_ANSWER])
