"""Whatever is changed in a model file, opening and using it gives an answer or a clear error."""

import io
import json
import warnings
import zipfile

import numpy as np
import pytest

import haogua as hg
from cases import answers, build, mixed_table, target_for
from haogua.estimators.catalogue import CATALOGUE

X, SCORE = mixed_table(40)
STRANGE = [None, True, -1, 0, 2, 10**9, 0.5, "", "category", [], {}, {"float": "nan"}, {"array": 0}]


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            yield from places(value)


def tamper(entries, random):
    name = random.choice(list(entries)) if random.random() < 0.6 else "manifest.json"
    if name == "manifest.json":
        manifest = json.loads(entries[name])
        everywhere = list(places(manifest))
        container, key = everywhere[random.integers(len(everywhere))]
        container[key] = STRANGE[random.integers(len(STRANGE))]
        return {**entries, name: json.dumps(manifest)}
    array, stream = np.load(io.BytesIO(entries[name])), io.BytesIO()
    if array.size and random.random() < 0.6:
        array.reshape(-1).view(np.uint8)[random.integers(array.nbytes)] = random.choice([0, 1, 2, 127, 255])
    else:
        array = [np.atleast_1d(array)[:-1], np.atleast_1d(array)[:0], array[None], array.T.copy()][random.integers(4)]
    np.save(stream, array)
    return {**entries, name: stream.getvalue()}


@pytest.mark.parametrize("kind", CATALOGUE)
def test_a_tampered_file_is_refused_or_works(kind, tmp_path):
    model, path, random = build(kind, n_estimators=3), tmp_path / "model.haogua", np.random.default_rng(0)
    hg.save(model.fit(X, target_for(model, SCORE)), path)
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    refused = 0
    for _ in range(60):
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in tamper(entries, random).items():
                archive.writestr(name, content)
        try:
            with warnings.catch_warnings(action="ignore"):
                opened = hg.load(path)
                answers(opened, X[:8])
                opened.explain().to_dict()
        except hg.HaoguaError:
            refused += 1
    assert refused > 10
