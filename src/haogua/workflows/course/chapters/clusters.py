# ruff: noqa: T201
# mypy: ignore-errors

# %% kmeans open=all
import numpy as np
import polars as pl

import haogua as hg

penguins = hg.datasets.load("penguins").drop_nulls()
X = penguins[["bill_length_mm", "flipper_length_mm"]]
kmeans = hg.KMeans(3, scale=True, random_state=0).fit(X)
print(kmeans.explain())

# %% how_many
scores = []
for k in range(2, 7):
    model = hg.KMeans(k, scale=True, random_state=0).fit(X)
    metrics = hg.evaluate_clusters(X, model.labels_, penguins["species"], scale=True).metrics
    scores.append((k, model.inertia_, metrics["silhouette"], metrics["adjusted_rand"]))
print(pl.DataFrame(scores, ["k", "inertia", "silhouette", "adjusted_rand"], orient="row"))

# %% merging open=all
points = hg.datasets.load("kd_points")
print(points)
print(hg.AgglomerativeClustering(2, linkage="single").fit(points).explain())

# %% density draw=groups
random = np.random.default_rng(0)
angle, radius = random.uniform(0, 2 * np.pi, 400), random.normal([1, 3] * 200, 0.12)
rings = pl.DataFrame({"x": radius * np.cos(angle), "y": radius * np.sin(angle)})
for model in hg.KMeans(2, random_state=0), hg.DBSCAN(eps=0.7):
    print(type(model).__name__, rings.with_columns(cluster=model.fit_predict(rings)))

# %% mixture
mixture = hg.GaussianMixture(3, scale=True, random_state=0).fit(X)
least_sure = int(mixture.predict_proba(X).max(axis=1).argmin())
print(mixture.explain_prediction(X[least_sure]))
