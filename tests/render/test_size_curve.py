import numpy as np
import pytest
from matplotlib.figure import Figure

from dfeatsel import AutoSelector
from tests.render.studies import FINAL, study_result


def drawn(result):
    ax = result.plot(ax=Figure(layout="constrained").add_subplot())
    ax.figure.draw_without_rendering()
    return ax, [line.get_xydata().tolist() for line in ax.lines]


@pytest.mark.parametrize(("scoring", "sign"), [("r2", 1), ("neg_log_loss", -1)])
def test_each_stage_has_its_own_line_beside_the_chosen_size_and_the_band(scoring, sign):
    final = {size: score - (sign < 0) for size, score in FINAL.items()}
    ax, lines = drawn(study_result(scoring=scoring, final=final))
    assert [[2, sign * final[2]]] in lines
    assert [[size, sign * final[size]] for size in (1, 2, 3)] in lines
    assert [[size, sign * (final[3] - 0.02)] for size in (3, 4)] in lines
    (band,) = ax.patches
    edges = band.get_y(), band.get_y() + band.get_height()
    np.testing.assert_allclose(edges, [sign * (final[3] - 0.01), sign * final[3]])
    assert ax.get_xscale() == "linear"


def test_a_wide_table_gets_a_log_axis_with_plain_numbers():
    ax, _ = drawn(study_result(n_columns=2000))
    ticks = [label.get_text() for label in ax.get_xticklabels()]
    assert ticks == ["1", "3", "10", "30", "100", "300", "1,000"]
    low, high = ax.get_xlim()
    assert 0 <= low < 1 and 2000 < high < 4000


@pytest.mark.parametrize("has_signal", [True, False])
def test_the_curve_is_the_default_plot_of_the_auto_selector(X, noise, has_signal, tmp_path):
    selector = AutoSelector(random_state=0, n_jobs=1, feature_groups={"pair": ["c", "d"]})
    result = selector.fit(X, noise + 3 * X.a * has_signal).result_
    ax, lines = drawn(result)
    assert result.plot_kinds[0] == "curve"
    assert [[int(has_signal), result.score]] in lines
    assert ax.get_xlabel() == "Number of features"
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"Columns to drop ({4 - has_signal})" in page
