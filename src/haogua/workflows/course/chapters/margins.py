# ruff: noqa: T201
# mypy: ignore-errors

# %% margin open=support_vectors
import numpy as np
import polars as pl

import haogua as hg

points = pl.DataFrame({"x1": [3, 4, 1], "x2": [3, 3, 1]})
machine = hg.SVC(kernel="linear", C=1000).fit(points, [1, 1, -1])
print(machine.explain())

# %% soft_margin
penguins = hg.datasets.load("penguins").drop_nulls()
X, y = penguins[["bill_depth_mm", "body_mass_g"]], penguins["sex"]
fits = []
for C in 0.01, 0.1, 1.0, 100.0:
    machine = hg.SVC(C, kernel="linear", scale=True).fit(X, y)
    fits.append((C, len(machine.support_), machine.score(X, y)))
print(pl.DataFrame(fits, ["C", "support_vectors", "training_accuracy"], orient="row"))

# %% kernels
random = np.random.default_rng(0)
X = pl.DataFrame(random.uniform(-1, 1, (200, 2)), ["x1", "x2"])
y = np.where(np.hypot(X["x1"], X["x2"]) + random.normal(0, 0.08, 200) < 0.75, "in", "out")
for machine in hg.SVC(kernel="linear"), hg.SVC(gamma=1), hg.SVC(C=100, gamma=60):
    print(machine, hg.plot_decision_regions(machine.fit(X, y), X, y))

# %% tube draw=points,line,guide,guide
x = np.linspace(0, 6, 60)
y = np.sin(x) + random.normal(0, 0.2, 60)
machine = hg.SVR(epsilon=0.3).fit(x[:, None], y)
fitted, outside = machine.predict(x[:, None]), len(machine.support_)
print(pl.DataFrame({"x": x, "y": y, "fitted": fitted, "upper": fitted + 0.3, "lower": fitted - 0.3}))
