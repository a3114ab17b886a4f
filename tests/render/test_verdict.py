import dataclasses
import subprocess
import sys
from math import nan

import pandas as pd
import pytest

from dfeatsel.render.verdict import verdict
from dfeatsel.render.view import SelectionView
from tests.render.studies import labelled, study_result


def verdict_on(**options):
    return verdict(SelectionView.of(study_result(**options)))


@pytest.mark.parametrize(
    ("interval", "max_loss", "outcome", "title"),
    [
        ((0.011, 0.03), 0.01, "beyond", "This set is too small: the loss is beyond the limit."),
        ((0.011, 0.03), 0.03, "within", "The loss is within the limit."),
        ((0.001, 0.04), 0.01, "unclear", "There is a loss, which may be within the limit."),
        ((-0.01, 0.05), 0.01, "unclear", "The selection scored worse, but that may be chance."),
        ((0.011, 0.03), nan, "no limit", "The selection scores worse."),
        ((-0.01, 0.05), nan, "no limit", "There is no clear loss."),
        ((nan, nan), 0.01, "unclear", "The selection scored worse on the held-out rows."),
    ],
)
def test_the_interval_is_held_against_the_limit(interval, max_loss, outcome, title):
    found = verdict_on(interval=interval, max_loss=max_loss)
    assert (found.outcome, found.is_warning) == (outcome, outcome == "beyond")
    assert found.text.startswith(title)
    too_few = "2 of the 4 columns are too few: keep more"
    opening = too_few if outcome == "beyond" else "Keep 2 of the 4 columns"
    assert found.headline == f"{opening} to predict price"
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
    found = verdict(
        SelectionView.of(dataclasses.replace(result, selected=[], stop_reason="no signal"))
    )
    assert found.is_warning and found.title.startswith(title)


def test_selecting_nothing_under_a_wide_limit_does_not_deny_that_columns_help():
    result = dataclasses.replace(study_result(held_out=(0, 0.8, 0), max_loss=1), selected=[])
    assert verdict(SelectionView.of(result)).title.startswith("The limit is so wide")


def test_a_very_large_loss_is_a_warning_even_if_it_may_be_chance():
    found = verdict_on(held_out=(0.4, 0.8, 0), interval=(-0.05, 0.85))
    assert found.is_warning and "far worse" in found.title and "Use these" not in found.text


def test_a_search_score_below_the_held_out_one_is_explained_and_not_called_optimistic():
    run = labelled(Target="price", Time="day")
    footnote = verdict_on(held_out=(0.9, 0.9, 0), run=run).footnote
    assert "optimistic" not in footnote
    assert "0.795, is worse: those models learned from fewer rows" in footnote
    assert "earlier periods" in footnote
    assert "optimistic, because" in verdict_on(held_out=(0.7, 0.7, 0)).footnote


@pytest.mark.parametrize(
    ("final", "n_columns", "step"),
    [
        ({0: 0, 2: 0.7, 3: 0.8, 6: 0.8}, 20, "run again with n_features=3."),
        ({0: 0, 2: 0.8, 3: 0.8, 5: 0.8}, 20, "run again with n_features=5."),
        ({0: 0, 2: 0.8, 3: 0.8}, 20, "run again with n_features=4."),
        ({0: 0, 2: 0.8, 3: 0.8}, 4, "keep all columns."),
    ],
)
def test_a_set_that_is_too_small_comes_with_a_size_to_try(final, n_columns, step):
    assert step in verdict_on(interval=(0.011, 0.03), final=final, n_columns=n_columns).text


def test_the_limit_says_where_it_comes_from():
    assert "a loss of 0.004 (by default 0.5% of" in verdict_on(max_loss=0.004).text
    assert "a loss of 0.01 (as you set it)" in verdict_on(max_loss=0.01).text


@pytest.mark.parametrize(
    ("selected", "high", "max_loss", "share", "advice"),
    [
        (0.81, 0.016, 0.004, "2%", "Use these columns."),
        (0.79, 0.032, 0.004, "4%", "Use these columns."),
        (0.79, 0.032, 0.005, "4%", "Unless you can accept a loss of 0.032, run again"),
        (0.77, 0.08, 0.004, "10%", "Unless you can accept a loss of 0.08, run again"),
        (0.81, 0.4, 0.004, "50%", "Check on more rows"),
    ],
)
def test_too_few_rows_still_give_a_bound_and_advice(selected, high, max_loss, share, advice):
    found = verdict_on(held_out=(selected, 0.8, 0), interval=(-0.05, high), max_loss=max_loss)
    assert f"at most {high}, which is {share} of what all columns gain over none." in found.text
    assert found.advice[-1].startswith(advice)


@pytest.mark.parametrize("has_holdout", [True, False])
def test_a_likely_leak_leads_the_verdict(has_holdout):
    result = study_result(interval=(0, 0.001), leaks=pd.DataFrame({"columns": [("x0",)]}))
    if not has_holdout:
        del result.tables["holdout"], result.tables["verdict"]
    found = verdict(SelectionView.of(result))
    assert found.is_warning and found.headline.startswith("Check for a leak")
    assert found.text.startswith("Likely leak") and "'x0' gives the target away" in found.text
    assert "within the limit" not in found.text and "Use these" not in found.text


@pytest.mark.parametrize("with_none", [0, -20])
def test_a_negative_r2_is_a_warning_even_if_no_columns_score_lower(with_none):
    found = verdict_on(held_out=(-5.1, -5.1, with_none), interval=(-0.001, 0.001))
    assert found.is_warning and found.headline.startswith("Do not rely on")
    assert "within the limit" not in found.text


def test_the_verdict_loads_no_plotting_library():
    script = "import sys, dfeatsel.render.verdict; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
