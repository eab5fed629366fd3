"""100 full trees on 100,000 rows."""

from collections.abc import Callable
from functools import partial

from benchmarks.classifying import AUC, Entries, fitting, predicting
from benchmarks.data import Split, dense, flights
from benchmarks.ensembles import forests
from benchmarks.harness import Row


def _on(data: Callable[[], Split]) -> Entries:
    return lambda: forests(data().head(100_000))


ROWS = [
    Row("forest fit, dense 100,000; 100 full trees", partial(fitting, _on(dense)), 1.2, 3, **AUC),
    Row("forest fit, flights 100,000", partial(fitting, _on(flights)), 1.2, 3, **AUC),
    Row("forest predict, dense 100,000", partial(predicting, _on(dense)), 1, 2, **AUC),
    Row("forest predict, flights 100,000", partial(predicting, _on(flights)), 1, 2, **AUC),
]
