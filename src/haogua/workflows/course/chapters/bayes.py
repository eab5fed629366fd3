# ruff: noqa: T201
# mypy: ignore-errors

# %% three_coins
import numpy as np
import polars as pl
from scipy import stats

import haogua as hg

coins = pl.DataFrame({"theta": [0.25, 0.5, 0.75], "prior": [0.25, 0.5, 0.25]})
coins = coins.with_columns(likelihood=stats.binom.pmf(7, 10, coins["theta"]))
coins = coins.with_columns(product=pl.col("prior") * pl.col("likelihood"))
evidence = coins["product"].sum()
print(coins.with_columns(posterior=pl.col("product") / evidence))

# %% any_coin draw=line,line,line
theta = np.linspace(0, 1, 201)
prior = stats.beta.pdf(theta, 5, 5)
for heads, tosses in (7, 10), (70, 100):
    likelihood = stats.binom.pmf(heads, tosses, theta)
    posterior = prior * likelihood / np.trapezoid(prior * likelihood, theta)
    scaled = likelihood / np.trapezoid(likelihood, theta)
    curves = {"theta": theta, "prior": prior, "likelihood": scaled, "posterior": posterior}
    print(f"{heads} / {tosses}", pl.DataFrame(curves))

# %% bayesian_line open=all
heights = hg.datasets.load("galton")
heights = heights[np.random.default_rng(0).permutation(len(heights))]
few = heights.head(20)
belief = {"parent": hg.Normal(1, 0.2)}
line = hg.BayesianLinearRegression(belief, random_state=0).fit(few[["parent"]], few["child"])
print(line.explain())

# %% more_data
slopes = []
for count in 5, 20, 100, 928:
    X, y = heights.head(count)[["parent"]], heights.head(count)["child"]
    line = hg.BayesianLinearRegression(belief, random_state=0).fit(X, y)
    slopes.append((count, line.coef_[0], hg.LinearRegression().fit(X, y).coef_[0]))
print(pl.DataFrame(slopes, ["rows", "posterior_mean", "least_squares"], orient="row"))

# %% prediction
parents = pl.DataFrame({"parent": [64.0, 68.0, 72.0]})
low, high = line.predict_interval(parents, level=0.9).T
print(parents.with_columns(child=line.predict(parents), low=low, high=high))
