"""100 trees of 63 leaves at rate 0.1, without sampling or stopping."""

from functools import partial

from benchmarks.classifying import AUC, fitting, predicting
from benchmarks.data import dense, flights
from benchmarks.ensembles import boosters
from benchmarks.harness import Row

ROWS = [
    Row(
        "boosting fit, dense 500,000; 100 trees of 63 leaves",
        partial(fitting, lambda: boosters(dense())),
        1.5,
        3,
        **AUC,
    ),
    Row("boosting fit, flights 227,000", partial(fitting, lambda: boosters(flights())), 1.2, 2.5, **AUC),
    Row("boosting predict, dense 100,000", partial(predicting, lambda: boosters(dense())), 1.5, 3, **AUC),
    Row("boosting predict, flights 100,000", partial(predicting, lambda: boosters(flights())), 1.5, 3, **AUC),
]
