import dataclasses

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.linear_model import Ridge

import dfeatsel
from dfeatsel import embed, feature_importance, plot_against_target, plot_correlation
from dfeatsel.render.plots.names import short_names

RUN = {"n_jobs": 1, "random_state": 0}
# As mathematics, the first would be typeset and the second would raise.
NAMES = ["$x$", r"$\oops{$", "_hidden", "Доход"]


@pytest.fixture
def ax():
    return Figure(figsize=(6.4, 6.4), layout="constrained").add_subplot()


@pytest.fixture
def table(X, noise):
    return X.set_axis(NAMES, axis=1), (3 * X.a - 2 * X.b + X.c + noise).rename("$y$")


@pytest.fixture
def blobs(rng):
    y = np.repeat(["$a$", "_b", "c"], 20)
    return rng.normal(size=(60, 3)) + 9 * np.repeat(np.eye(3), 20, axis=0), y


def drawn_texts(ax):
    ax.figure.draw_without_rendering()
    texts = [text for text in ax.figure.findobj(Text) if text.get_visible()]
    assert not [text for text in texts if text.get_text() in NAMES and text.get_parse_math()]
    return [text.get_text() for text in texts]


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_path_shows_scores_band_and_chosen_size(table, ax):
    selector = dfeatsel.SequentialFeatureSelector(Ridge(), n_features_to_select="best", **RUN)
    result = selector.fit(*table).result_
    assert result.plot(ax=ax) is ax
    path = result.path.iloc[1:]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), path[["n_features", "mean_score"]])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.min() == pytest.approx((path.mean_score - path.std_error).min())
    assert [[len(result.selected), result.score]] in [v.get_xydata().tolist() for v in ax.lines]
    assert "optimistic" in ax.get_title("left")
    with pytest.raises(ValueError, match="kind must be 'path', got 'votes'"):
        result.plot("votes")


def test_bars_are_sorted_and_carry_their_intervals(table, ax):
    found = feature_importance(*table, "pearson", n_bootstrap=10, **RUN)
    found.plot(ax=ax)
    frame = found.to_frame()
    assert row_names(ax) == NAMES
    np.testing.assert_allclose([bar.get_width() for bar in ax.containers[0]], frame["mean"])
    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(ends, frame[["ci_low", "ci_high"]])


@pytest.mark.parametrize(
    ("method", "kind", "expected"),
    [
        ("permutation", "box", NAMES),
        ("pearson", "cumulative", ["95% with 3 features"]),
        ("lasso", "lasso_path", NAMES[:3]),
        ("pca", "explained_variance", ["95% with 4 components"]),
    ],
)
def test_other_plots_of_importance(table, ax, method, kind, expected):
    found = feature_importance(*table, method, estimator=Ridge(), **RUN)
    assert found.plot(kind, ax=ax) is ax
    assert set(expected) <= set(drawn_texts(ax))


@pytest.mark.parametrize(
    ("method", "unit"), [("f_test", "f_test"), ("drop_column", "drop_column: fall in R²")]
)
def test_only_measures_that_score_are_labelled_with_the_metric(table, ax, method, unit):
    result = dfeatsel.ImportanceSelector(method, estimator=Ridge(), **RUN).fit(*table).result_
    dataclasses.replace(result, scoring="r2").plot(ax=ax)
    assert ax.get_xlabel().splitlines()[0] == unit


def test_a_box_needs_several_values(table):
    with pytest.raises(ValueError, match="n_bootstrap"):
        feature_importance(*table, "pearson").plot("box")


def test_a_perfect_predictor_gets_the_longest_bar(X, ax):
    feature_importance(X, X.c, "f_test").plot(ax=ax)
    widths = [bar.get_width() for bar in ax.containers[0]]
    assert row_names(ax)[0] == "c"
    assert np.isfinite(widths).all() and widths[0] > widths[1]


def test_comparison_has_a_line_per_method(table, ax):
    methods = {"$x$": "pearson", "_hidden": "pca"}
    comparison = dfeatsel.compare(*table, methods, estimator=Ridge(), max_features=3, **RUN)
    comparison.plot(ax=ax)
    np.testing.assert_allclose([v.get_ydata() for v in ax.lines[:2]], comparison.to_frame().T)
    assert set(methods) <= set(drawn_texts(ax))
    assert "mathjax_ignore" in comparison._repr_html_()


def test_nested_score_shows_how_often_columns_were_picked(table, ax):
    selector = dfeatsel.ImportanceSelector("pearson", n_features_to_select=2)
    dfeatsel.nested_score(selector, *table, estimator=Ridge(), **RUN).plot(ax=ax)
    assert row_names(ax) == NAMES[:2]
    assert [bar.get_width() for bar in ax.containers[0]] == [1, 1]


@pytest.mark.parametrize("plot", ["importance", "correlation"])
def test_500_long_names_stay_apart_and_inside_the_figure(rng, ax, plot):
    names = [f"average_monthly_spend_in_shop_{at}_over_the_last_twelve_months" for at in range(500)]
    X = pd.DataFrame(rng.normal(size=(40, 500)), columns=names)
    if plot == "importance":
        feature_importance(X, X.iloc[:, 7], "pearson").plot(ax=ax)
    else:
        plot_correlation(X, ax=ax)
    assert any("of 500" in text for text in drawn_texts(ax))
    assert len(set(row_names(ax))) == len(row_names(ax)) >= 25
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(box.x0 >= 0 and box.count_overlaps(boxes) == 1 for box in boxes)
    assert ax.get_position().width > 0.4


def test_short_names_keep_what_differs():
    names = [f"{'a' * 40}_{word}_{'z' * 40}" for word in ("north", "south")]
    north, south, tabbed = short_names([*names, "a\tb"])
    assert "north" in north and "south" in south and len(north) <= 30
    assert tabbed == "a b"


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlation_matches_pandas(table, ax, method):
    X = table[0].assign(twin=np.exp(table[0]["$x$"]))
    plot_correlation(X.assign(city=list("abcd") * 50), method, ax=ax)
    order = row_names(ax)
    np.testing.assert_allclose(ax.images[0].get_array(), X.corr(method).loc[order, order])
    assert abs(order.index("twin") - order.index("$x$")) == 1
    assert "Columns of categories left out: 1" in drawn_texts(ax)


@pytest.mark.parametrize("as_classes", [False, True])
def test_any_column_plots_against_any_target(table, as_classes):
    X, y = table
    X = X[["$x$"]].assign(
        city=pd.Series(NAMES * 50).where(y > -3),
        day=pd.date_range("2020", periods=len(X), tz="UTC"),
        partial=X["Доход"].where(X.index >= 10).astype("Float64"),
    )
    axes = Figure().subplots(2, 2)
    plot_against_target(X, y > 0 if as_classes else y, X.columns, ax=axes)
    assert [ax.get_title("left") for ax in axes.flat] == X.columns.tolist()
    assert {"(missing)", "Not shown: 10 missing", "$y$", *NAMES} <= set(drawn_texts(axes[0, 0]))


def test_the_strongest_column_is_plotted_by_default(table, ax):
    X, y = table
    assert plot_against_target(X.iloc[:, ::-1], y, ax=ax) is ax
    assert ax.get_title("left") == "$x$"
    with pytest.raises(ValueError, match="1 axes for 2 columns"):
        plot_against_target(X, y, NAMES[:2], ax=ax)


def test_a_plot_opens_its_own_figure_and_changes_no_setting(table):
    theirs = pyplot.figure().add_subplot()
    before = matplotlib.rcParams.copy()
    ours = [plot_correlation(table[0]), *plot_against_target(*table, top=2)]
    pyplot.close("all")
    assert not theirs.has_data()
    assert all(ax.has_data() for ax in ours)
    assert matplotlib.rcParams == before


@pytest.mark.parametrize("kind", ["scatter", "density"])
def test_embedding_plots_name_each_class(blobs, ax, kind):
    X, y = blobs
    y[0] = "1"
    assert embed(X, y=y).plot(kind, ax=ax) is ax
    assert set(y) <= set(drawn_texts(ax))
    assert ax.collections


def test_density_cuts_a_numeric_target_in_thirds(blobs, ax):
    embed(blobs[0], y=np.arange(60)).plot("density", ax=ax)
    assert {"0 to 19", "20 to 39", "40 to 59"} <= set(drawn_texts(ax))


@pytest.mark.parametrize(
    ("step", "rows"),
    [(1, ["30 selected"]), (10, ["30 selected", "10 dropped together"])],
)
def test_the_order_of_elimination_is_not_a_row_of_equal_bars(rng, ax, step, rows):
    X = pd.DataFrame(np.linalg.qr(rng.normal(size=(400, 40)))[0]).add_prefix("x")
    selector = dfeatsel.RFE(Ridge(1e-9), n_features_to_select=30, step=step, **RUN)
    selector.fit(X, X @ np.arange(40)).result_.plot(ax=ax)
    last_to_first = [f"x{at}" for at in range(9, -1, -1)] if step == 1 else []
    assert row_names(ax) == rows + last_to_first
    assert [bar.get_width() for bar in ax.containers[0]] == [*range(1, len(row_names(ax)) + 1)]
