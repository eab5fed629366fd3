"""Whatever is changed in a model file, opening and using it gives an answer or a clear error."""

import io
import json
import warnings
import zipfile
from functools import partial, reduce
from operator import getitem
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg
from cases import answers
from cases.saved_variants import JOINS, write_tables
from haogua.estimators.catalogue import CATALOGUE
from haogua.storage.model_file import FORMAT

SAVED = Path(__file__).parents[1] / "saved_models" / f"format_{FORMAT}"
X = pl.read_parquet(SAVED / "table.parquet")
MANIFEST = "manifest.json"
STRANGE = [None, True, -1, 0, 2, 10**9, 10**30, 0.5, 1e308, "", "category", "\ud800", [], {}, {"float": "nan"}]


def with_cell(value, array):
    """Change one cell, or one field of one cell, chosen by the value."""
    random, array = np.random.default_rng(list(str(value).encode())), array.copy()
    cells = array[random.choice(array.dtype.names)] if array.dtype.names else array
    if cells.size:
        cells.flat[random.integers(cells.size)] = np.array(value).astype(cells.dtype)
    return array


ARRAY_CHANGES = {
    "shorter": lambda array: np.atleast_1d(array)[:-1],
    "narrower": lambda array: np.atleast_1d(array)[..., :-1],
    "empty": lambda array: np.atleast_1d(array)[:0],
    "doubled": lambda array: np.concatenate([np.atleast_1d(array)] * 2),
    "reversed": np.flip,
    "nested": lambda array: array[None],
    "flat": np.ravel,
    "turned": lambda array: array.T,
    "zeros": np.zeros_like,
    "no axes": lambda array: np.zeros((), array.dtype),
    "other type": lambda array: np.zeros(array.shape, [("x", "f8")] if array.dtype.names else np.float16),
} | {f"cell {value}": partial(with_cell, value) for value in (-1, 0, 1, 3, 40, 2**31 - 1, -(2**62), 1e308, np.nan)}


def places(data, path=()):
    for key, value in data.items() if isinstance(data, dict) else list(enumerate(data))[:2]:
        yield (*path, key), value
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def alterations(entries):
    """Each is the name of an entry, and what to do to it."""
    for path, old in places(json.loads(entries[MANIFEST])):
        near = [old[:-1], old * 2, old[::-1]] if isinstance(old, list) else [old + 1] if type(old) is int else []
        yield from ((MANIFEST, (path, value)) for value in STRANGE + near)
    yield from ((name, change) for name in entries if name != MANIFEST for change in ARRAY_CHANGES)


def altered(content, name, change):
    if name == MANIFEST:
        manifest, (path, value) = json.loads(content), change
        reduce(getitem, path[:-1], manifest)[path[-1]] = value
        return json.dumps(manifest)
    stream = io.BytesIO()
    with np.errstate(all="ignore"):
        np.save(stream, ARRAY_CHANGES[change](np.load(io.BytesIO(content))).copy())
    return stream.getvalue()


def entries_of(kind, folder=SAVED):
    with zipfile.ZipFile(folder / f"{kind}.haogua") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_altered(path, entries, name, change):
    with zipfile.ZipFile(path, "w") as archive:
        for each, content in (entries | {name: altered(entries[name], name, change)}).items():
            archive.writestr(each, content)


def is_refused(path):
    try:
        with warnings.catch_warnings(action="ignore"):
            model = hg.load(path)
            answers(model, X)
            model.explain().to_dict()
            if hasattr(model, "explain_prediction"):
                model.explain_prediction(X[0]).to_dict()
    except hg.HaoguaError as error:
        return bool(error.phrase.say("zh"))
    return False


@pytest.mark.parametrize("kind", CATALOGUE)
def test_an_altered_file_is_refused_or_works(kind, some, tmp_path):
    path, entries, refused = tmp_path / "model.haogua", entries_of(kind), 0
    for name, change in some(alterations(entries), 60):
        write_altered(path, entries, name, change)
        refused += is_refused(path)
    assert refused > 20


@pytest.mark.parametrize("name", ["shaped", "free_text", "intervals"])
def test_what_the_command_adds_to_a_file_is_refused_or_works_when_altered(name, some, haogua):
    entries, statuses = entries_of(name, SAVED.with_name(f"{SAVED.name}_variants")), set()
    write_tables(".")
    own = ("reading", "threshold", "held_out_errors", "text_features")
    changes = [each for each in alterations(entries) if each[0] == MANIFEST and set(each[1][0]) & set(own)]
    for entry, change in some(changes, 60):
        write_altered("model.haogua", entries, entry, change)
        statuses.add(haogua("predict model.haogua table.csv", *JOINS * (name == "shaped")).status)
    assert statuses == {0, 2}


def test_damaged_bytes_are_refused_or_change_no_answer(some, tmp_path):
    path, whole = tmp_path / "model.haogua", (SAVED / "boosting_classifier.haogua").read_bytes()
    expected = hg.load(SAVED / "boosting_classifier.haogua").predict_proba(X)
    # Zip's compression methods are among the bytes put in.
    for place, byte in some(((place, byte) for place in range(len(whole)) for byte in (None, 0, 12, 14, 255)), 600):
        path.write_bytes(whole[:place] + (b"" if byte is None else bytes([byte]) + whole[place + 1 :]))
        assert is_refused(path) or np.array_equal(hg.load(path).predict_proba(X), expected)
