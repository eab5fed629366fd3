"""Exports at full size: their agreement with the model on the reference tables, or their sizes and speeds.

    PYTHONPATH=tests python -m benchmarks.exports agreement [MODEL [TABLE ...]]
    PYTHONPATH=tests python -m benchmarks.exports speed TABLE

It needs HAOGUA_REFERENCE_DATA, and the PostgreSQL and MariaDB that the tests start. Times are of one core's work.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import onnxruntime
import polars as pl

import haogua as hg
from cases import servers
from cases.exports import IN_PROCESS, hard_rows, name_of, outputs
from haogua.errors import quietly
from haogua.exporting.file import Destination, written
from haogua.exporting.lowering.model import lower
from haogua.exporting.running import onnx_input, typed
from haogua.workflows.common.models import build_model
from haogua.workflows.predict.export import agreement

FOLDER = Path(os.environ["HAOGUA_REFERENCE_DATA"]) / "tables"
ENTRIES = {entry["name"]: entry for entry in json.loads((FOLDER / "index.json").read_text())}
HELD_OUT, TIMED_ROWS = 300, 2000
IMPORT = "import time; start = time.process_time(); import model; print(time.process_time() - start)"


def fitted(name, model):
    """`auto:sql` is the search of `--for sql`."""
    entry, (family, _, format) = ENTRIES[name], model.partition(":")
    table = pl.read_parquet(FOLDER / entry["file"]).sample(fraction=1, shuffle=True, seed=0)
    X, y = table.drop(entry["target"]), table[entry["target"]]
    task, held_out = "classify" if "classes" in entry else "regress", min(HELD_OUT, X.height // 5)
    estimator = build_model(family, task, {"candidates": format} if format else {}, 0, ())
    return estimator.fit(X.slice(held_out), y.slice(held_out)), X.head(held_out)


def show_agreement(model="boosting", *names):
    with servers.postgres() as postgres, servers.mariadb() as mariadb:
        for name in names or ENTRIES:
            estimator, X = fitted(name, model)
            rows, cells = hard_rows(program := lower(estimator), X), []
            for engine in *IN_PROCESS, postgres, mariadb:
                try:
                    found = agreement(estimator, rows, outputs(program, rows, engine))
                except hg.InputError as refusal:
                    cells.append(f"{name_of(engine)} {refusal.phrase.key}")
                else:
                    cells.append(
                        f"{name_of(engine)} {found.largest_difference:.0e} ({found.n_differing}, {found.n_ties})"
                    )
            print(name, f"{rows.height} rows", *cells, sep=" | ", flush=True)


def microseconds(run, n_rows):
    start = time.process_time()
    run()
    return f"{(time.process_time() - start) / n_rows * 1e6:.3g}"


def time_sql(program, frame):
    try:
        queries = [written(program, Destination("sql", own)).content.decode() for own in ("sqlite", "duckdb")]
    except hg.InputError as refusal:
        return [refusal.phrase.key]
    lite, duck = sqlite3.connect(":memory:"), duckdb.connect(config={"threads": 1})
    frame.to_pandas().to_sql("data", lite, index=False)
    duck.execute("CREATE TABLE data AS FROM frame")
    pairs = zip((lite, duck), queries, strict=True)
    return [
        len(queries[0]) // 1000,
        *(microseconds(lambda own=own: own[0].execute(own[1]).fetchall(), frame.height) for own in pairs),
    ]


def time_onnx(program, frame):
    options, content = onnxruntime.SessionOptions(), written(program, Destination("onnx")).content
    options.intra_op_num_threads = 1
    session, inputs = onnxruntime.InferenceSession(content, options), {own.name: onnx_input(own) for own in frame}
    one = {name: own[:1] for name, own in inputs.items()}
    singly = microseconds(lambda: [session.run(None, one) for _ in range(50)], 50)
    return [len(content) // 1000, microseconds(lambda: session.run(None, inputs), frame.height), singly]


def time_python(program, frame):
    content, rows = written(program, Destination("python")).content, frame.head(100).to_dicts()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.py").write_bytes(content)
        starts = [
            float(subprocess.check_output([sys.executable, "-B", "-S", "-c", IMPORT], cwd=folder)) for _ in range(3)
        ]
    exec(content, module := {})
    return [
        len(content) // 1000,
        f"{min(starts) * 1000:.0f}",
        microseconds(lambda: list(map(module["predict"], rows)), 100),
    ]


def show_speed(name, *models):
    print("model | SQL kB | SQLite µs | DuckDB µs | ONNX kB | µs | one row µs | Python kB | import ms | µs")
    for model in models or ("scorecard", "logistic", "cart", "mlp", "boosting", "forest", "svm", "knn", "auto:sql"):
        estimator, X = fitted(name, model)
        program, X = lower(estimator), X.sample(TIMED_ROWS, with_replacement=True, seed=0)
        frame = pl.DataFrame([typed(X[own.name], own) for own in program.inputs])
        print(
            model,
            *time_sql(program, frame),
            *time_onnx(program, frame),
            *time_python(program, frame),
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    with quietly():
        {"agreement": show_agreement, "speed": show_speed}[sys.argv[1]](*sys.argv[2:])
