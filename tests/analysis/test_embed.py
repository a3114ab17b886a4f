import os
import subprocess
import sys
from importlib.util import find_spec

import dask.dataframe as dd
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from dfeatsel import embed


def test_pca_is_that_of_the_scaled_table(X):
    found = embed(X * [1, 1e6, 1, 1e-6])
    np.testing.assert_allclose(found.coordinates, PCA(2).fit_transform(scale(X)), atol=1e-8)


def test_embed_takes_text_missing_values_and_a_sample(X):
    X = X.assign(a=X.a.where(X.b > 0), city=list("uv") * 100).set_axis(X.index + 1000)
    frame = embed(X, y=X.c, max_rows=50, random_state=0).to_frame()
    assert len(frame) == 50 and frame.notna().all(axis=None)
    np.testing.assert_array_equal(frame.target, X.c[frame.index])


@pytest.mark.parametrize("n_columns", [1, 60])
def test_embed_gives_the_same_for_sparse_tables(rng, n_columns):
    values = rng.poisson(0.3, size=(80, n_columns))
    ours, dense = (embed(X, random_state=0).coordinates for X in (sparse.csr_array(values), values))
    np.testing.assert_allclose(np.abs(ours), np.abs(dense), atol=1e-6)


def test_tsne_keeps_clusters_and_repeats():
    X, y = make_blobs(60, centers=9 * np.eye(3), random_state=0)
    first, again = (embed(X, "tsne", random_state=0, max_iter=300).coordinates for _ in range(2))
    np.testing.assert_array_equal(first, again)
    assert KNeighborsClassifier().fit(first, y).score(first, y) > 0.9


@pytest.mark.skipif(not find_spec("umap"), reason="umap-learn is not installed")
def test_umap_uses_the_target_only_when_asked():
    script = """
import numpy as np
from sklearn.metrics import silhouette_score
from dfeatsel import embed
X, y = np.random.default_rng(0).normal(size=(30, 3)), ["a", "b"] * 15
for supervised in (False, True):
    found = embed(X, "umap", y=y, supervised=supervised, random_state=0, n_epochs=30)
    print(silhouette_score(found.coordinates, y))
"""
    # Compiling UMAP takes far longer than running it uncompiled on 30 rows.
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment)
    blind, guided = map(float, printed.split())
    assert blind < 0.2 < guided


def test_embed_says_what_is_wrong(X, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    with pytest.raises(ImportError, match=r"dfeatsel\[umap\]"):
        embed(X, "umap")
    with pytest.raises(ValueError, match="'pca' or 'tsne' or 'umap'"):
        embed(X, "t-sne")
    with pytest.raises(ValueError, match="supervised must be False"):
        embed(X, "pca", y=X.a, supervised=True)
    with pytest.raises(TypeError, match="a sample"):
        embed(dd.from_pandas(X))
    with pytest.raises(ValueError, match="constant"):
        embed(X * 0)
