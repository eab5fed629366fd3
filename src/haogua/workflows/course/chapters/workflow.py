# ruff: noqa: T201, E402
# mypy: ignore-errors

# %% holding_out
import polars as pl
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import haogua as hg

penguins = hg.datasets.load("penguins")
sizes = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
train, test = train_test_split(penguins, test_size=0.3, random_state=0)
n_train, n_test = len(train), len(test)
print(train.head(5))

# %% filling
imputer = hg.Imputer("median").fit(train.select(*sizes, "sex"))
print(imputer.explain())

# %% scaling
scaler = hg.Scaler("zscore").fit(train[sizes])
print(scaler.explain())

# %% binning
bins = hg.Discretizer("width", n_bins=4).fit(train[["body_mass_g"]])
print(bins.explain())

# %% selecting
relief = hg.Relief(3, random_state=0).fit(train.drop("species"), train["species"])
print(relief.explain())

# %% projecting draw=groups open=eigenvalues
pca = hg.PCA(2, scale=True).fit(train[sizes])
kept = pca.explained_variance_ratio_.sum()
print(pl.DataFrame(pca.transform(train[sizes]), ["x", "y"]).with_columns(train["species"]))
print(pca.explain())

# %% mapping draw=groups
for method in hg.MDS(scale=True, random_state=0), hg.TSNE(scale=True, random_state=0):
    places = pl.DataFrame(method.fit_transform(train[sizes]), ["x", "y"])
    print(type(method).__name__, places.with_columns(train["species"]))

# %% comparing
train, test = (part.filter(pl.col("sex").is_not_null()) for part in (train, test))
auto = hg.AutoClassifier(candidates=["logistic", "cart", "forest"], random_state=0)
print(auto.fit(train[sizes], train["sex"]).explain())

# %% metrics
model = make_pipeline(hg.Imputer("median"), hg.Scaler(), hg.LogisticRegression())
model.fit(train[sizes], train["sex"])
print(hg.evaluate(model, test[sizes], test["sex"], pos_label="female"))

# %% grouped_folds
import numpy as np
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

random = np.random.default_rng(0)
patient = np.repeat(np.arange(60), 5)
measures = random.normal(size=(60, 4))[patient] + random.normal(0, 0.1, (300, 4))
is_ill = (random.random(60) < 0.5)[patient]  # by the toss of a coin

nearest = hg.KNeighborsClassifier(1)
by_row = cross_val_score(nearest, measures, is_ill, cv=KFold(shuffle=True, random_state=0)).mean()
by_patient = cross_val_score(nearest, measures, is_ill, cv=GroupKFold(), groups=patient).mean()
print(f"KFold: {by_row:.0%}")
print(f"GroupKFold: {by_patient:.0%}")

# %% forward_folds draw=line,line
from sklearn.model_selection import TimeSeriesSplit

day = np.arange(300.0)[:, None]
price = 100 + random.normal(0.1, 1, 300).cumsum()
forest = hg.RandomForestRegressor(50, random_state=0)
shuffled, forward = (
    -cross_val_score(forest, day, price, cv=folds, scoring="neg_mean_absolute_error").mean()
    for folds in (KFold(shuffle=True, random_state=0), TimeSeriesSplit())
)
forecast = forest.fit(day[:200], price[:200]).predict(day)
print(pl.DataFrame({"day": day[:, 0], "price": price, "forecast": forecast}))
