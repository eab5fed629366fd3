# ruff: noqa: T201
# mypy: ignore-errors

# %% entropy draw=line,line
import numpy as np
import polars as pl

import haogua as hg

fair, bent, certain = hg.entropy(0.5), hg.entropy(0.25), hg.entropy(1.0)
three = hg.entropy(counts=[1, 1, 1])
probabilities = np.linspace(0, 1, 101)
print(pl.DataFrame([(p, hg.entropy(p), hg.gini(p)) for p in probabilities], ["p", "entropy", "gini"], orient="row"))

# %% conditional
loans = hg.datasets.load("loan")
y, house = loans["类别"], loans["有自己的房子"]
groups = [(level, int((house == level).sum()), hg.entropy(y.filter(house == level))) for level in ("是", "否")]
before, after = hg.entropy(y), hg.conditional_entropy(y, house)
print(pl.DataFrame(groups, [house.name, "rows", "entropy"], orient="row"))

# %% mutual
print(f"H(D) − H(D|A) = {hg.information_gain(y, house):.3f}")
print(f"H(A) − H(A|D) = {hg.information_gain(house, y):.3f}")

# %% cross_entropy draw=line,guide
p, q = 0.25, np.linspace(0.02, 0.9, 89)
cross = -p * np.log2(q) - (1 - p) * np.log2(1 - q)
best = q[cross.argmin()]
print(pl.DataFrame({"q": q, "cross": cross, "entropy": hg.entropy(p)}))

# %% evidence open=points
credit = loans.group_by("信贷情况").agg(bad=(pl.col("类别") == "否").sum(), good=(pl.col("类别") == "是").sum())
credit = credit.filter(pl.col("bad") > 0, pl.col("good") > 0).sort("bad", descending=True)
bad_share, good_share = pl.col("bad") / (y == "否").sum(), pl.col("good") / (y == "是").sum()
credit = credit.with_columns(woe=(bad_share / good_share).log())
fair_woe = credit["woe"][0]
print(credit.with_columns(iv=(bad_share - good_share) * pl.col("woe")))

penguins = hg.datasets.load("penguins").drop_nulls()
card = hg.ScorecardClassifier().fit(penguins["body_mass_g", "bill_depth_mm"], penguins["sex"])
print(card.explain())
