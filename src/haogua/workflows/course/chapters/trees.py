# ruff: noqa: T201
# mypy: ignore-errors

# %% good_melon
import numpy as np
import polars as pl

import haogua as hg

melons = hg.datasets.load("watermelon")
print(melons)
for column in melons.drop("好瓜"):
    print(column.name, hg.information_gain(melons["好瓜"], column))

# %% id3 open=gains
loans = hg.datasets.load("loan")
print(loans)
print(hg.ID3Classifier().fit(loans.drop("ID", "类别"), loans["类别"]).explain())

# %% c45
scores = [
    (column.name, hg.information_gain(loans["类别"], column), hg.gain_ratio(loans["类别"], column))
    for column in loans.drop("类别")
]
print(pl.DataFrame(scores, ["column", "gain", "gain_ratio"], orient="row"))

# %% cart open=gains
shoppers = hg.datasets.load("buys_computer")
print(shoppers)
cart = hg.DecisionTreeClassifier(max_depth=2).fit(shoppers.drop("买电脑"), shoppers["买电脑"])
print(cart.explain())

# %% regression_tree open=thresholds_of_0
points = hg.datasets.load("regression_tree")
stump = hg.DecisionTreeRegressor(max_depth=1).fit(points[["x"]], points["y"])
left, right = stump.predict([[5], [6]])
print(stump.explain(points[["x"]], points["y"], node=0))


# %% schooling
def children(count, seed):
    random = np.random.default_rng(seed)
    income, grades = random.uniform(0, 100, count), random.uniform(40, 100, count)
    luck = random.normal(0, 8, (2, count))
    abroad = income + 0.5 * grades + luck[0] > 110
    city = grades + 0.25 * income + luck[1] > 80
    school = np.where(abroad, "abroad", np.where(city, "city", "local"))
    return pl.DataFrame({"income": income, "grades": grades}), school


X, y = children(400, seed=0)
X_new, y_new = children(4000, seed=1)
print(X.with_columns(school=y).head(5))

# %% overfitting draw=line,line
errors = []
for depth in range(1, 13):
    tree = hg.DecisionTreeClassifier(max_depth=depth).fit(X, y)
    errors.append((depth, 1 - tree.score(X, y), 1 - tree.score(X_new, y_new)))
best_depth, _, least_error = min(errors, key=lambda row: row[2])
deepest_error = errors[-1][2]
print(pl.DataFrame(errors, ["depth", "training", "new"], orient="row"))

# %% pruning
whole = hg.DecisionTreeClassifier().fit(X, y)
pruned = hg.DecisionTreeClassifier(pruning="cost_complexity", random_state=0).fit(X, y)
sizes = [(tree.get_n_leaves(), tree.score(X_new, y_new)) for tree in (whole, pruned)]
print(pl.DataFrame(sizes, ["leaves", "accuracy"], orient="row"))

# %% voting
is_right = {
    "A": [[1, 1, 0], [0, 1, 1], [1, 0, 1]],
    "B": [[1, 1, 0], [1, 1, 0], [1, 1, 0]],
    "C": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
}
for team, voters in is_right.items():
    print(f"{team}: {(np.sum(voters, axis=0) >= 2).sum()} / 3")

# %% ensembles
bagging = hg.BaggingClassifier(n_estimators=100, random_state=0).fit(X, y)
boosting = hg.GradientBoostingClassifier(random_state=0).fit(X, y)
for model in whole, bagging, boosting:
    print(type(model).__name__, hg.plot_decision_regions(model, X, y))
one, bagged, boosted = (model.score(X_new, y_new) for model in (whole, bagging, boosting))

# %% adaboost
x = [[0], [1], [2], [3], [4], [5], [6], [7], [8], [9]]
labels = [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]
print(hg.AdaBoostClassifier(n_estimators=3, random_state=0).fit(x, labels).explain())

# %% forest open=out_of_bag
penguins = hg.datasets.load("penguins")
forest = hg.RandomForestClassifier(random_state=0).fit(penguins.drop("species"), penguins["species"])
print(forest.explain())
