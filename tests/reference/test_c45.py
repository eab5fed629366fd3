"""C4.5 against Weka's J48."""

import json

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.algorithms.tree.exact import c45 as many_way
from haogua.algorithms.tree.exact.presort import sorted_entries

RUNS = {"pruned": {}, "unpruned": {"pruning": None}, "pruned_no_raising": {"subtree_raising": False}}


def load(folder, name):
    results = json.loads((folder / f"{name}.json").read_text("utf-8"))
    kinds = {own["name"]: pl.Enum(own["levels"]) if "levels" in own else pl.Float64 for own in results["columns"]}
    table = pl.read_csv(folder / f"{name}.csv", schema=kinds)
    return table.drop(results["target"]), table[results["target"]], results


def differences(model, X, expected):
    """In leaves, predicted classes and probabilities."""
    chances = model.predict_proba(X).max(axis=1)
    return (
        model.get_n_leaves() - expected["leaves"],
        np.count_nonzero(model.predict(X) != expected["predicted"]),
        np.count_nonzero(np.abs(chances - expected["predicted_probability"]) > 1e-9),
    )


@pytest.mark.parametrize("run", RUNS)
def test_all_tables_but_glass_give_weka_s_tree(reference_data, run):
    found = {}
    for entry in json.loads((reference_data / "reference/c45/index.json").read_text()):
        X, y, results = load(reference_data / "reference/c45", entry["name"])
        found[entry["name"]] = differences(hg.C45Classifier(**RUNS[run]).fit(X, y), X, results[run])
    assert len(found) == 19
    assert {name: own[:2] for name, own in found.items() if any(own)} == {"glass": (-4, 5)}


@pytest.mark.parametrize("run", RUNS)
def test_glass_differs_only_because_weka_never_cuts_between_close_values(reference_data, run, monkeypatch):
    X, y, results = load(reference_data / "reference/c45", "glass")
    refractive_indices = np.r_[-np.inf, np.unique(X[:, 0])]

    def with_close_values_as_one(bins):
        present = np.unique(bins[0])
        is_last = np.r_[refractive_indices[present[:-1]] + 1e-5 < refractive_indices[present[1:]], True]
        bins[0] = present[is_last][np.searchsorted(present[is_last], bins[0])]
        return sorted_entries(bins)

    monkeypatch.setattr(many_way, "sorted_entries", with_close_values_as_one)
    assert differences(hg.C45Classifier(n_jobs=1, **RUNS[run]).fit(X, y), X, results[run]) == (0, 0, 0)
