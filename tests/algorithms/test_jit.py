import numba
import numpy as np
import pytest

from haogua.algorithms import jit
from haogua.algorithms.elementary import exp

find_folder = jit._cache_folder.__wrapped__


def test_an_edit_to_a_callee_moves_the_cache_and_an_unrelated_one_does_not(tmp_path, monkeypatch):
    (tmp_path / "caller.py").write_text("from haogua.algorithms.callee import helper\n")
    monkeypatch.setattr(jit, "__file__", str(tmp_path / "jit.py"))
    monkeypatch.setenv("HAOGUA_CACHE_DIR", str(tmp_path / "cache"))
    folders = []
    for name, text in ("callee", "1"), ("unrelated", "1"), ("callee", "2"):
        (tmp_path / f"{name}.py").write_text(text)
        folders.append(find_folder("haogua.algorithms.caller"))
    assert folders[0] == folders[1] != folders[2]


def test_kernels_run_uncached_where_the_folder_cannot_be_made(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HAOGUA_CACHE_DIR", str(tmp_path / "file"))
    assert find_folder("haogua.algorithms.sampling") is None


def test_exp_stays_right_inside_a_reduction():
    @jit.reduction
    def sum_of_exps(values):
        total = 0.0
        for value in values:
            total += exp(value)
        return total

    values = np.linspace(-5, 5, 100)
    assert numba.njit(lambda values: sum_of_exps(values))(values) == pytest.approx(np.exp(values).sum(), rel=1e-12)
