# ruff: noqa: T201
# mypy: ignore-errors

# %% neuron draw=line,line,line
import numpy as np
import polars as pl

import haogua as hg

z = np.linspace(-3, 3, 61)
print(pl.DataFrame({"z": z, "sigmoid": 1 / (1 + np.exp(-z)), "tanh": np.tanh(z), "relu": z.clip(0)}))

# %% xor
random = np.random.default_rng(0)
X = pl.DataFrame(random.uniform(-1, 1, (200, 2)), ["x1", "x2"])
y = np.where(X["x1"] * X["x2"] > 0, "+", "-")
neuron = hg.LogisticRegression().fit(X, y)
network = hg.MLPClassifier((8,), activation="tanh", learning_rate_init=0.05, max_iter=2000, random_state=0).fit(X, y)
for model in neuron, network:
    print(type(model).__name__, hg.plot_decision_regions(model, X, y))
alone, layered = neuron.score(X, y), network.score(X, y)

# %% backpropagation open=all
gates = pl.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
tiny = hg.MLPClassifier((3,), activation="tanh", learning_rate_init=0.05, max_iter=2000, random_state=0)
print(tiny.fit(gates, [0, 1, 1, 0]).explain())

# %% weight_decay
noisy = np.where(random.random(200) < 0.15, np.where(y == "+", "-", "+"), y)
for alpha in 0.0001, 1.0:
    network = hg.MLPClassifier((40, 40), alpha=alpha, learning_rate_init=0.02, random_state=0)
    network.set_params(max_iter=3000, n_iter_no_change=300).fit(X, noisy)
    print(f"alpha = {alpha}", hg.plot_decision_regions(network, X, noisy))
