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
            "is 0.8. That is 0.1 worse than with all columns. There is no interval",
        ),
        ("neg_log_loss", [-2, -3, -5], "is 2. That is 1 better than with all columns"),
        ("r2", [0.8, 0.8, 0], "All columns score the same"),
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
