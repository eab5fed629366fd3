# ruff: noqa: T201
# mypy: ignore-errors

# %% galton open=sums
import polars as pl

import haogua as hg

heights = hg.datasets.load("galton")
line = hg.LinearRegression().fit(heights[["parent"]], heights["child"])
slope = line.coef_[0]
print(line.explain())

# %% to_the_mean draw=points,line,guide
means = heights.group_by("parent").agg(mean_child=pl.col("child").mean()).sort("parent")
print(means.with_columns(fitted=line.predict(means), as_tall=pl.col("parent")))

backwards = hg.LinearRegression().fit(heights[["child"]], heights["parent"])
back_slope = backwards.coef_[0]

# %% lasso open=path
penguins = hg.datasets.load("penguins").drop_nulls()
X = penguins[["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "year"]]
lasso = hg.Lasso(alpha=50, scale=True).fit(X, penguins["body_mass_g"])
print(lasso.explain())

# %% logistic
X = penguins[["bill_depth_mm", "body_mass_g"]]
logistic = hg.LogisticRegression(scale=True).fit(X, penguins["sex"])
print(hg.plot_decision_regions(logistic, X, penguins["sex"]))
print(logistic.explain_prediction({"bill_depth_mm": 18.0, "body_mass_g": 4000}))

# %% distances
orders = [1, 2, 3, 4]
distances = {str(b): [hg.distance([1, 1], b, p=p) for p in orders] for b in ([5, 1], [4, 4])}
print(pl.DataFrame({"p": orders, **distances}))

# %% neighbours
X = penguins[["bill_length_mm", "bill_depth_mm"]]
for k in 1, 15:
    voters = hg.KNeighborsClassifier(k, scale=True).fit(X, penguins["species"])
    print(f"k = {k}", hg.plot_decision_regions(voters, X, penguins["species"]))

voters = hg.KNeighborsClassifier(5, scale=True).fit(X, penguins["species"])
print(voters.explain_prediction({"bill_length_mm": 44.0, "bill_depth_mm": 18.0}))

# %% kd_tree
tree = hg.KDTree(hg.datasets.load("kd_points"), leaf_size=1)
print(tree.explain_query([2, 4.5]))

# %% naive_bayes
table = hg.datasets.load("naive_bayes")
print(table)
bayes = hg.NaiveBayes(alpha=0, categorical=["X1"]).fit(table.drop("Y"), table["Y"])
print(bayes.explain_prediction({"X1": 2, "X2": "S"}))

# %% smoothing
bayes = hg.NaiveBayes(alpha=1, categorical=["X1"]).fit(table.drop("Y"), table["Y"])
print(bayes.explain_prediction({"X1": 2, "X2": "S"}))
