import gzip
import io
import json
import zipfile

import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import haogua as hg
from cases import mixed_table
from haogua.algorithms.tree.model.flat import NODE
from haogua.storage import archive

X, Y = mixed_table(60)


@pytest.fixture
def path(tmp_path):
    hg.save(hg.RandomForestRegressor(3, random_state=0).fit(X, Y), tmp_path / "model.haogua")
    return tmp_path / "model.haogua"


def rewrite(path, change):
    with zipfile.ZipFile(path) as old:
        entries = {name: old.read(name) for name in old.namelist()}
    change(entries)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in entries.items():
            new.writestr(name, content)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_the_file_is_a_manifest_and_arrays_and_names_no_class(path):
    with zipfile.ZipFile(path) as opened:
        assert {name.rpartition(".")[2] for name in opened.namelist()} == {"json", "npy"}
        manifest = opened.read("manifest.json").decode()
    assert (json.loads(manifest)["format"], json.loads(manifest)["written_by"]) == (2, hg.__version__)
    assert "RandomForest" not in manifest


@pytest.mark.parametrize("dtype", [NODE, [("flag", "u1"), ("size", "<f8")], np.float32])
def test_an_array_comes_back_as_the_type_that_kernels_were_compiled_for(dtype):
    stream, array = io.BytesIO(), np.ones(3, dtype)
    archive.write_archive(stream, {}, [array])
    with zipfile.ZipFile(stream) as opened:
        loaded = archive.read_array(opened, 0)
    assert numba.typeof(loaded) == numba.typeof(array)
    np.testing.assert_array_equal(loaded, array)


def test_parameters_keep_their_types(tmp_path):
    parameters = {"class_weight": {0: 2.5, 1: np.int64(1)}, "categorical": ("色泽",), "max_depth": np.int64(3)}
    hg.save(hg.RandomForestClassifier(2, **parameters).fit(X, (Y > 2).astype(int)), tmp_path / "model")
    assert parameters.items() <= hg.load(tmp_path / "model").get_params().items()


def test_a_pipeline_saves_but_a_foreign_step_is_refused_by_name(path):
    pipeline = make_pipeline("passthrough", hg.load(path))
    hg.save(pipeline, path)
    np.testing.assert_array_equal(hg.load(path).predict(X), pipeline.predict(X))
    before = path.read_bytes()
    with pytest.raises(hg.ModelFileError, match="StandardScaler is not a haogua estimator"):
        hg.save(make_pipeline(StandardScaler(), pipeline[-1]), path)
    with pytest.raises(NotFittedError):
        hg.save(hg.RandomForestRegressor(), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:-30], lambda content: b"a,b\n1,2\n"])
def test_a_damaged_file_gets_one_clear_error(path, damage):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(hg.ModelFileError, match="damaged, or is not a haogua model"):
        hg.load(path)


def test_a_newer_format_asks_for_an_upgrade(path):
    rewrite(path, lambda entries: entries.update({"manifest.json": b'{"format": 99}'}))
    with pytest.raises(hg.ModelFileError, match=r"format 99.*Upgrade"):
        hg.load(path)


@pytest.mark.parametrize(
    ("field", "value"), [("child", 0), ("child", 10**6), ("feature", 99), ("subset", 10**6), ("kind", 9)]
)
def test_a_node_that_points_astray_is_refused(path, field, value):
    def change(entries):
        nodes = np.load(io.BytesIO(entries["0.npy"]))
        nodes[field][0] = value
        entries["0.npy"] = npy(nodes)

    rewrite(path, change)
    with pytest.raises(hg.ModelFileError, match="damaged"):
        hg.load(path)


@pytest.mark.parametrize(
    "content", [npy(np.array([print], object)), npy(np.zeros(3)).replace(b"(3,), }" + b" " * 11, b"(999999999999,), }")]
)
def test_a_pickle_or_a_lying_header_is_refused(path, content):
    rewrite(path, lambda entries: entries.update({"2.npy": content}))
    with pytest.raises(hg.ModelFileError, match="array size"):
        hg.load(path)


def test_a_file_that_unpacks_past_the_limit_is_refused(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2**20)
    rewrite(path, lambda entries: entries.update({"9999.npy": bytes(3 * 2**20)}))
    with pytest.raises(hg.ModelFileError, match="3 MB, over the limit of 1 MB"):
        hg.load(path)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_choice_of_set_output_is_saved(path, library):
    table = np.random.default_rng(0).normal(size=(9, 3))
    hg.save(make_pipeline(hg.Scaler(), hg.PCA(2)).set_output(transform=library).fit(table), path)
    assert type(hg.load(path).transform(table)).__module__.startswith(library)


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_method_that_unpacks_without_a_limit_is_refused(path, method):
    with zipfile.ZipFile(path, "a", method) as content:
        content.writestr("99.npy", b"")
    with pytest.raises(hg.ModelFileError, match="compression"):
        hg.load(path)


def edit_manifest(path, change):
    def edit(entries):
        manifest = json.loads(entries["manifest.json"])
        change(manifest)
        entries["manifest.json"] = json.dumps(manifest).encode()

    rewrite(path, edit)


def first_column(manifest):
    return manifest["model"]["learned"]["schema"]["columns"][0]


def test_a_field_with_a_default_may_be_absent_and_no_other(path):
    before = hg.load(path).predict(X)
    edit_manifest(path, lambda manifest: first_column(manifest).pop("origin"))
    np.testing.assert_array_equal(hg.load(path).predict(X), before)
    edit_manifest(path, lambda manifest: first_column(manifest).pop("kind"))
    with pytest.raises(hg.ModelFileError, match="damaged"):
        hg.load(path)


def test_an_unknown_field_from_another_version_names_that_version(path):
    edit_manifest(path, lambda manifest: (first_column(manifest).update(unit="kg"), manifest.update(written_by="9.1")))
    with pytest.raises(hg.ModelFileError, match=r"haogua 9\.1.*upgrade"):
        hg.load(path)


def test_the_loss_is_stored_as_a_word(path):
    hg.save(hg.GradientBoostingRegressor(2, loss="huber").fit(X, Y), path)
    stored = []
    edit_manifest(path, lambda manifest: stored.append(manifest["model"]["learned"]["state"]["loss"]))
    assert stored == ["huber"]
    edit_manifest(path, lambda manifest: manifest["model"]["learned"]["state"].update(loss=4))
    with pytest.raises(hg.ModelFileError, match="damaged"):
        hg.load(path)


def test_a_file_object_gets_the_bytes_of_a_file_and_stays_open(path):
    with path.open("rb") as file:
        model = hg.load(file)
        assert not file.closed
    hg.save(model, buffer := io.BytesIO())
    assert buffer.getvalue() == path.read_bytes()


def test_a_text_file_or_damaged_bytes_are_refused(path):
    for use in hg.load, lambda file: hg.save(hg.load(path), file):
        for wrong in io.StringIO(), path.read_bytes():
            with pytest.raises(hg.ModelFileError, match="binary file object"):
                use(wrong)
    with pytest.raises(hg.ModelFileError, match=r"BytesIO. is damaged"):
        hg.load(io.BytesIO(path.read_bytes()[:-30]))


def test_a_stream_that_cannot_go_back_gets_the_same_bytes(path):
    with gzip.open(buffer := io.BytesIO(), "wb") as stream:
        hg.save(hg.load(path), stream)
    assert gzip.decompress(buffer.getvalue()) == path.read_bytes()


def test_constraints_in_a_series_keep_their_names():
    model = hg.DecisionTreeRegressor(monotonic_cst=pd.Series({"b": 1, "a": 0}))
    hg.save(model.fit({"a": [1, 2, 3], "b": [3, 1, 2]}, [3.0, 1.0, 2.0]), buffer := io.BytesIO())
    assert hg.load(buffer).monotonic_cst == {"b": 1, "a": 0}
