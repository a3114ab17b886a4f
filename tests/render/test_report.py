import base64
import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import dfeatsel
from dfeatsel import ImportanceSelector, SequentialFeatureSelector
from dfeatsel.render.report import summary_html
from dfeatsel.render.view import SelectionView
from tests.render.studies import labelled, study_result

NAMES = ["<script>alert(1)</script>", '$x$ & "it\'s" {{ 1 }}', "売上 Доход", "long_name" * 20]
TOP_TWO = ImportanceSelector("pearson", n_features_to_select=2)
NOTHING = ImportanceSelector("pearson", threshold=2.0)
SELECTORS = {
    "forward": (SequentialFeatureSelector(Ridge(), n_features_to_select=3), ["path"]),
    "exhaustive": (dfeatsel.ExhaustiveFeatureSelector(Ridge()), ["path"]),
    "rfe": (dfeatsel.RFE(Ridge()), ["ranking"]),
    "rfecv": (dfeatsel.RFECV(Ridge()), ["path", "ranking"]),
    "pruning": (dfeatsel.PruningSelector(Ridge(), method="model"), ["path", "score_changes"]),
    "lasso": (ImportanceSelector("lasso"), ["importance", "cumulative", "lasso_path"]),
    "pca": (ImportanceSelector("pca"), ["importance", "cumulative", "explained_variance"]),
    "stepwise": (dfeatsel.StepwiseSelector(), ["steps"]),
    "boruta": (dfeatsel.BorutaSelector(Ridge(), max_iter=10), ["decisions"]),
    "stability": (dfeatsel.StabilitySelector(TOP_TWO, n_resamples=4), ["stability"]),
    "consensus": (dfeatsel.ConsensusSelector([("a", TOP_TWO), ("b", TOP_TWO)]), ["votes"]),
    "groups": (
        ImportanceSelector("pearson", feature_groups={"pair": NAMES[:2]}),
        ["importance", "cumulative"],
    ),
}
SELECTING_NOTHING = {
    "forward": SequentialFeatureSelector(Ridge(), tol=0.5),
    "stepwise": dfeatsel.StepwiseSelector(p_enter=1e-9),
    "stability": dfeatsel.StabilitySelector(NOTHING, n_resamples=2),
    "consensus": dfeatsel.ConsensusSelector([("a", NOTHING), ("b", NOTHING)]),
}


def result_of(selector, X, y):
    return selector.set_params(n_jobs=1).fit(X, y).result_


@pytest.fixture
def table(X, noise):
    return X.set_axis(NAMES, axis=1), 3 * X.a - 2 * X.b + X.c + noise


@pytest.fixture
def page_of(tmp_path):
    def page(result):
        result.to_html(tmp_path / "report.html")
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return page


def words(page, section):
    markup = re.search(f'<section id="{section}">(.*?)</section>', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def names_in(page):
    return [html.unescape(name) for name in re.findall('class="name">(.*?)</bdi>', page)]


def pictures(page):
    return [base64.b64decode(svg) for svg in re.findall(' src="[^,]*,([^"]*)"', page)]


def with_holdout(result, scoring, scores):
    index = pd.Index(["selected", "all features", "no features"], name=scoring)
    tables = {
        "holdout": pd.DataFrame({"n_features": [2, 4, 0], "score": scores}, index),
        "notes": pd.DataFrame({"note": [f"{NAMES[0]} is a likely leak."]}),
        "run": pd.DataFrame({"value": ["<b>.csv"]}, ["Data"]),
    }
    return dataclasses.replace(result, tables=result.tables | tables)


@pytest.mark.parametrize("name", SELECTORS)
def test_every_saved_result_has_a_report(name, table, page_of, tmp_path):
    selector, kinds = SELECTORS[name]
    result_of(selector, *table).save(tmp_path / "result.json")
    result = dfeatsel.load_result(tmp_path / "result.json")
    page = page_of(result)
    assert result.plot_kinds == kinds
    assert len(pictures(page)) == len(kinds)
    assert all(name in words(page, "kept") for name in result.selected)
    assert len(names_in(page)) == len(NAMES) and set(names_in(page)) == set(NAMES)
    assert "<script" not in page and "://" not in page
    assert not re.search(r"\bnan\b", words(page, "answer") + words(page, "technical"))
    for section in ("answer", "technical"):
        assert ("optimistic" in words(page, section)) == (not np.isnan(result.score))


@pytest.mark.parametrize("name", SELECTING_NOTHING)
def test_selecting_nothing_is_said_plainly(name, X, noise, page_of):
    page = page_of(result_of(SELECTING_NOTHING[name], X, noise))
    assert words(page, "answer").startswith("No column was selected")
    assert words(page, "dropped") == "Columns to drop (4) Not selected (4) a b c d"


@pytest.mark.parametrize(
    ("scoring", "scores", "sentence"),
    [
        (
            "r2",
            [0.8, 0.9, 0],
            "is 0.800. That is 0.1 worse than with all columns. There is no interval",
        ),
        ("neg_log_loss", [-2, -3, -5], "is 2. That is 1 better than with all columns"),
        ("r2", [0.8, 0.8, 0], "All columns score about the same"),
        ("roc_auc", [0.48, 0.6, 0.5], "no better than using no columns"),
        ("roc_auc", [np.nan, 0.6, 0.5], "could not be scored"),
    ],
)
def test_the_report_leads_with_the_held_out_score(table, page_of, scoring, scores, sentence):
    result = with_holdout(result_of(dfeatsel.RFE(Ridge()), *table), scoring, scores)
    page = page_of(result)
    assert sentence in words(page, "answer")
    assert "is a likely leak" in words(page, "answer")
    assert words(page, "technical").startswith("Technical details Data <b>.csv")


def warnings_in(page):
    return [
        " ".join(re.sub("<[^>]*>", " ", text).split())
        for text in re.findall('<p class="[^"]*warning">(.*?)</p>', page)
    ]


def test_the_report_opens_with_the_target_the_verdict_and_the_curve(page_of):
    page = page_of(study_result(interval=(0.015, 0.025)))
    opening = "2 of the 4 columns are too few: keep more to predict price This set is too small"
    assert words(page, "answer").startswith(opening)
    assert re.findall('<section id="(.*?)"', page) == ["answer", "kept", "dropped", "technical"]
    assert page.index("<picture>") < page.index('id="kept"') and len(pictures(page)) == 1
    sizes = "1 0.600 0.2 worse Remove x1. 2 0.795 Chosen 3 0.800 0.005 better Add x2."
    assert sizes in words(page, "answer")


def test_only_warnings_look_like_warnings_and_jargon_waits_for_the_end(page_of):
    notes = pd.DataFrame(
        [
            ("x0 may leak the target.", "warning", "Leave it out with --drop."),
            ("The rows are in time order.", "info", "If that means nothing, use --shuffle."),
        ],
        columns=["note", "level", "advice"],
    )
    assert warnings_in(page_of(study_result(notes=notes))) == ["x0 may leak the target."]
    page = page_of(study_result(notes=notes, interval=(0.015, 0.025)))
    assert warnings_in(page)[0].startswith("This set is too small")
    for_managers = " ".join(words(page, section) for section in ("answer", "kept", "dropped"))
    for jargon in ("--drop", "--shuffle", "refit", "TimeSeriesSplit(", "r2"):
        assert jargon in words(page, "technical") and jargon not in for_managers


def test_notes_without_a_level_stay_in_sight_in_a_neutral_style(page_of):
    note = "x0 may leak the target (--keep overrides this). Leave it out with --drop."
    page = page_of(study_result(notes=pd.DataFrame({"note": [note]})))
    assert not warnings_in(page)
    assert "x0 may leak the target." in words(page, "answer")
    assert "--" not in words(page, "answer") and note in words(page, "technical")


def test_a_study_shows_its_verdict_and_curve_in_a_notebook_and_in_its_report(X, noise, page_of):
    study = dfeatsel.select(X.assign(one=1, y=X.a + 4 * noise), "y", random_state=0, n_jobs=1)
    report = page_of(study)
    for page in (study._repr_html_(), report):
        assert words(page, "answer").startswith("Keep 1 of the 5 columns to predict y")
        assert "95% interval" in words(page, "answer") and len(pictures(page)) == 1
        assert "by default 0.5%" in words(page, "answer")
    assert "Constant (1) Every row has the same value. one" in words(report, "dropped")


def test_charts_that_disagree_say_why(page_of):
    decisions = {"decision": ["confirmed"] * 2 + ["rejected"] * 2, "mean_importance": [5, 4, 1, 0]}
    tables = {
        "decisions": pd.DataFrame(decisions, ["x0", "x1", "x2", "x3"]),
        "importances": pd.DataFrame({"mean": [0.5, 0.0], "std": 0.0}, ["x0", "x1"]),
    }
    page = page_of(study_result(**tables))
    assert "x0 0.5 x1 chosen by the search; no effect in these rows none" in words(page, "kept")
    assert "has no bar if other kept columns make up for it" in words(page, "kept")
    assert "can rank high here and low among the bars above" in words(page, "plots")


@pytest.mark.parametrize(
    ("one", "two", "max_loss", "sentence"),
    [
        (0.6, 0.799, 0.004, ""),
        (0.6, 0.79, 0.004, "lies below the green band, but the difference is within the noise"),
        (0.798, 0.799, 0.004, "A smaller set lies in the green band too, but that may be luck"),
        (0.798, 0.79, 0.004, "and the chosen one below it, but that may be luck"),
        (0.6, 0.7, 0.01, "lies below the green band, because of the size that was asked for"),
    ],
)
def test_the_caption_says_why_the_choice_is_not_the_smallest_in_the_band(
    one, two, max_loss, sentence, page_of
):
    result = study_result(final={0: 0, 1: one, 2: two, 3: 0.8}, max_loss=max_loss)
    answer = words(page_of(result), "answer")
    assert sentence in answer and answer.count("green band") == bool(sentence)


def test_folds_left_out_and_the_effects_of_a_set_size_are_described(page_of):
    result = study_result(folds_left_out=pd.DataFrame({"cause": ["one class"] * 4}))
    result.tables["reasons"]["reason"] = ["needed", "fills the size", "ranked low", "ranked low"]
    page = page_of(result)
    assert "Of the 6 parts, 4 could not be scored" in words(page, "answer")
    assert "size that was asked for, and not shown to help: x1 ." in words(page, "kept")
    assert "They may still help. x2 x3" in words(page, "dropped")


def test_each_of_2000_columns_is_listed_with_its_reason_and_stand_in(page_of):
    result = study_result(n_columns=2000)
    reasons = result.tables["reasons"]
    reasons.loc["x7", ["reason", "stand_in"]] = "replaced", "x1"
    reasons.loc["id"] = False, "identifier", None
    page = page_of(result)
    assert sorted(names_in(page)) == sorted(reasons.index)
    assert words(page, "answer").startswith("Keep 2 of the 2,001 columns")
    assert re.search(
        r"Replaced \(1\) .* x7 → x1 Identifier \(1\) .* id Adds", words(page, "dropped")
    )
    assert re.search(r"<details>\s*<summary>Adds nothing \(1,997\)", page)
    assert len(page) < 300_000


def test_users_text_stays_text_in_the_report_and_the_notebook_summary(page_of):
    text = "<script>alert(1)</script>"
    notes = pd.DataFrame({"note": text, "level": ["warning", "info"], "advice": text})
    result = study_result(run=labelled(Target=text), notes=notes)
    result.tables["reasons"].loc[text] = False, text, text
    summary = summary_html(SelectionView.of(result))
    for page in (page_of(result), summary):
        assert "<script" not in page and f"to predict {text}" in words(page, "answer")
    assert names_in(summary) == ["x0", "x1"] and len(pictures(summary)) == 1
    assert "mathjax_ignore" in summary


def test_the_report_neither_uses_nor_changes_matplotlib_settings(table, page_of):
    result = result_of(dfeatsel.RFE(Ridge()), *table)
    usual = page_of(result)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert page_of(result) == usual
        assert dict.__eq__(matplotlib.rcParams, before)


# The report has no script, so a page around it does the measuring.
PROBE = """<meta charset="utf-8"><pre></pre>
<iframe width="360" srcdoc="REPORT"></iframe><iframe width="1200" srcdoc="REPORT"></iframe>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => {
    page.querySelectorAll("details").forEach(details => details.open = true);
    return {
      names: [...page.querySelectorAll(".name")].map(item => item.innerText),
      scripts: page.scripts.length,
      pictures: [...page.images].map(image => image.naturalWidth > 0),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
  }));
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_a_browser_shows_names_as_text_wide_and_narrow(table, page_of, tmp_path):
    page = page_of(with_holdout(result_of(dfeatsel.RFECV(Ridge()), *table), "r2", [0.9, 0.9, 0]))
    probe = tmp_path / "probe.html"
    probe.write_text(PROBE.replace("REPORT", html.escape(page)), encoding="utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--disable-background-networking",
        "--disable-component-update",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=90).stdout.decode()
    views = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1]))
    assert views == [{"names": NAMES, "scripts": 0, "pictures": [True, True], "overflow": 0}] * 2
    assert set(NAMES[:3]) <= set(ElementTree.fromstring(pictures(page)[1]).itertext())
