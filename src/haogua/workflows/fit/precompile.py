"""Use an idle core to compile the kernels that a first `fit` will need later.

Numba compiles one kernel at a time. So a second process fits the same kinds of model to a synthetic table, and the
command finds their kernels in the disk cache.
"""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import joblib
import numpy as np

from haogua.algorithms.runtime.progress import current_callbacks, using_callbacks
from haogua.workflows.common.models import AUTO_MODEL, build_model
from haogua.workflows.common.recipe import Recipe
from haogua.workflows.fit.second_process import SecondProcess

_FOR_REPORT = ("cart",)
# The main process starts a model search with boosting, which compiles slowest, and then needs these in reverse order.
_FOR_SEARCH = ("cart", "forest", "svm", "mlp", "knn")
_ROWS, _COLUMNS = 60, 4


@contextmanager
def precompiling(recipe: Recipe) -> Iterator[SecondProcess]:
    """Yield a process that ends with the context, and that never starts where the model may use only one core.

    For a model search, whose folds it will share, it starts at once. Otherwise it starts at the first compilation.
    """
    model, settings = recipe.model, recipe.settings
    second, callbacks, first_time = SecondProcess(), current_callbacks(), threading.Lock()

    def begin() -> None:
        if first_time.acquire(blocking=False):
            second.run(_precompile, _FOR_SEARCH if model == AUTO_MODEL else _FOR_REPORT)

    def on_compile() -> None:
        callbacks.on_compile()
        begin()

    try:
        # Not by `threads_of`, whose import of scikit-learn the second process would have to wait for.
        if joblib.cpu_count() == 1 or settings.get("n_jobs") == 1 or os.environ.get("NUMBA_NUM_THREADS") == "1":
            second.stop()
        if model == AUTO_MODEL:
            begin()
        with using_callbacks(replace(callbacks, on_compile=on_compile)):
            yield second
    finally:
        second.stop()


def _precompile(families: Sequence[str]) -> None:
    X = np.random.default_rng(0).standard_normal((_ROWS, _COLUMNS))
    y = np.digitize(X[:, 0], [-0.5, 0.5])
    models = [build_model(family, "classify", {}, 0).fit(X, y) for family in families]
    for model in models:
        model.predict(X)
    models[0].contributions(X)
