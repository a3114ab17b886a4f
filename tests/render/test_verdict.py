import dataclasses
import subprocess
import sys
from math import nan

import pytest

from dfeatsel.render.verdict import verdict
from dfeatsel.render.view import SelectionView
from tests.render.studies import labelled, study_result


def verdict_on(**options):
    return verdict(SelectionView.of(study_result(**options)))


@pytest.mark.parametrize(
    ("interval", "max_loss", "outcome", "title"),
    [
        ((0.011, 0.03), 0.01, "beyond", "The loss is beyond the limit."),
        ((0.011, 0.03), 0.03, "within", "The loss is within the limit."),
        ((0.001, 0.04), 0.01, "unclear", "There is a loss. The held-out rows are too few to tell"),
        ((-0.01, 0.05), 0.01, "unclear", "The selection scored worse, but the held-out rows are"),
        ((0.011, 0.03), nan, "no limit", "The selection scores worse."),
        ((-0.01, 0.05), nan, "no limit", "There is no clear loss."),
        ((nan, nan), 0.01, "unclear", "The selection scored worse on the held-out rows."),
    ],
)
def test_the_interval_is_held_against_the_limit(interval, max_loss, outcome, title):
    found = verdict_on(interval=interval, max_loss=max_loss)
    assert (found.outcome, found.is_warning) == (outcome, outcome == "beyond")
    assert found.text.startswith(title)
    assert found.headline == "Keep 2 of the 4 columns to predict price"
    assert "nan" not in found.text


@pytest.mark.parametrize(
    ("scoring", "held_out", "shown"),
    [
        ("r2", (0.761, 0.8, 0), "R² with the selected columns is 0.761"),
        ("neg_log_loss", (-0.339, -0.3, -0.7), "log loss with the selected columns is 0.339"),
    ],
)
def test_a_loss_comes_with_its_interval(scoring, held_out, shown):
    text = verdict_on(scoring=scoring, held_out=held_out, interval=(-0.012, 0.09)).text
    assert shown in text
    assert "0.039 worse than with all columns (95% interval: from 0.012 better to 0.09 w" in text


def test_a_selection_no_better_than_no_columns_is_a_warning_whatever_its_loss():
    found = verdict_on(held_out=(-0.8, -0.9, 0), interval=(-0.15, -0.05))
    assert (found.outcome, found.is_warning) == ("unreliable", True)


@pytest.mark.parametrize(
    ("low", "title"), [(0.1, "Do not drop the"), (-0.1, "No column was shown")]
)
def test_selecting_nothing_is_held_against_the_score_of_all_columns(low, title):
    result = study_result(held_out=(0, 0.2, 0), interval=(low, 0.4 - low))
    found = verdict(SelectionView.of(dataclasses.replace(result, selected=[])))
    assert found.is_warning and found.title.startswith(title)


def test_a_very_large_loss_is_a_warning_even_if_it_may_be_chance():
    found = verdict_on(held_out=(0.4, 0.8, 0), interval=(-0.05, 0.85))
    assert found.is_warning and "far worse" in found.title and "will do" not in found.text


def test_a_search_score_below_the_held_out_one_is_explained_and_not_called_optimistic():
    run = labelled(Target="price", Time="day")
    footnote = verdict_on(held_out=(0.9, 0.9, 0), run=run).footnote
    assert "optimistic" not in footnote
    assert "0.795, is worse: those models learned from fewer rows" in footnote
    assert "earlier periods" in footnote
    assert "optimistic, because" in verdict_on(held_out=(0.7, 0.7, 0)).footnote


def test_the_verdict_loads_no_plotting_library():
    script = "import sys, dfeatsel.render.verdict; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
