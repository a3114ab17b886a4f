"""Compiling the kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import dfeatsel


def test_kernels_run_where_no_folder_can_be_written(tmp_path):
    package = Path(dfeatsel.__file__).parent
    shutil.copytree(package, tmp_path / "dfeatsel", ignore=shutil.ignore_patterns("__pycache__"))
    families = "forest", "logistic", "permutation"
    # A file in a folder's place stops even the superuser, as permissions would not.
    for blocked in ("home", *(f"dfeatsel/engines/{name}/__pycache__" for name in families)):
        (tmp_path / blocked).touch()
    env = {k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    code = (
        "import numpy as np\n"
        "import dfeatsel.engines.forest.kernel, dfeatsel.engines.permutation.tree_kernel\n"
        "from dfeatsel.engines.logistic import kernel\n"
        "print(kernel.__file__, kernel._dot(np.ones(3), np.arange(3.0)))"
    )
    env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.stdout == f"{tmp_path}/dfeatsel/engines/logistic/kernel.py 3.0\n", done.stderr
