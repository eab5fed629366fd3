import os
from collections import namedtuple

import numpy as np
import pytest

from haogua.algorithms.runtime import caching
from haogua.algorithms.runtime.jit import kernel


def first(values):
    return values[0]


first.__module__ = "haogua.algorithms.data.sampling"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HAOGUA_CACHE_DIR", str(tmp_path / "缓存"))
    return tmp_path / "缓存"


def compiles(values):
    """Whether a new process would have to compile. Either way the answer must be right."""
    fresh = kernel(first)
    assert fresh(values) == values[0]
    return bool(fresh.stats.cache_misses)


def test_each_list_of_argument_types_has_a_file_that_no_other_writes(folder):
    floats, whole, fixed = np.array([1.5]), np.array([7]), np.array([2.5])
    fixed.flags.writeable = False
    assert compiles(floats)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert [compiles(values) for values in (whole, fixed, floats, whole, fixed)] == [True, True, False, False, False]
    assert len(list(folder.iterdir())) == 3
    assert all(path.read_bytes() == content for path, content in before.items())


def test_named_tuples_of_one_name_are_told_apart(folder):
    assert compiles(namedtuple("Pair", "a b")(1, 2.0))
    assert compiles(namedtuple("Pair", "b a")(1, 2.0))


@pytest.mark.parametrize(
    "damaged",
    [
        lambda whole: b"",
        lambda whole: whole[:-9],
        lambda whole: whole + b"0",
        lambda whole: whole.replace(b"\0", b"\1", 1),
    ],
)
def test_a_damaged_file_costs_one_compilation(folder, damaged):
    assert compiles(np.ones(1))
    (path,) = folder.iterdir()
    path.write_bytes(damaged(path.read_bytes()))
    assert [compiles(np.ones(1)), compiles(np.ones(1))] == [True, False]


def test_kernels_run_uncached_where_the_folder_cannot_be_made(folder):
    folder.touch()
    assert [compiles(np.ones(1)), compiles(np.ones(1))] == [True, True]


def test_only_our_own_long_unused_files_are_removed(folder):
    assert compiles(np.ones(1))
    (used,) = folder.iterdir()
    unused, foreign = used.with_stem("unused"), folder / "notes.txt"
    for path in used, unused, foreign:
        path.touch()
        os.utime(path, (0, 0))
    assert not compiles(np.ones(1))
    caching._remove_unused.cache_clear()
    assert compiles(np.array([7]))
    assert (used.exists(), unused.exists(), foreign.exists()) == (True, False, True)


@pytest.mark.parametrize(
    "statement",
    [
        "from haogua.algorithms.family.callee import helper",
        "from haogua.algorithms.family import other, callee as renamed",
        "import haogua.algorithms.family.callee",
        "from .callee import helper",
        "from ..family import callee",
        "def late():\n    try:\n        pass\n    except OSError:\n        from . import callee",
    ],
)
def test_an_edit_to_a_callee_changes_the_name_and_an_unrelated_one_does_not(tmp_path, monkeypatch, statement):
    (family := tmp_path / "family").mkdir()
    (family / "__init__.py").touch()
    (family / "caller.py").write_text(statement)
    monkeypatch.setattr(caching, "_PACKAGE_FOLDER", tmp_path)
    for cached in "_read_module", "_path_of":
        monkeypatch.setattr(caching, cached, getattr(caching, cached).__wrapped__)
    digests = []
    for name, text in ("callee", "1"), ("unrelated", "1"), ("callee", "2"):
        (family / f"{name}.py").write_text(text)
        digests.append(caching._source_digest.__wrapped__("haogua.algorithms.family.caller"))
    assert digests[0] == digests[1] != digests[2]
