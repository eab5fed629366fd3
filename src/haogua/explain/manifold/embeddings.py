"""The workings of MDS, Isomap, LLE, Laplacian eigenmaps and t-SNE."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.manifold.fitted import Embedding
from haogua.algorithms.manifold.isomap import IsomapFit
from haogua.algorithms.manifold.lle_and_laplacian import LaplacianFit, LLEFit, barycentric_weights
from haogua.algorithms.manifold.mds import MDSFit
from haogua.algorithms.manifold.tsne import TSNEFit
from haogua.algorithms.neighbors.search import Index
from haogua.display.blocks import Block, Equation, Grid, GridColumn, Note, Section
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.distances import distance_phrase, item_names
from haogua.explain.base.points import (
    MAX_SHOWN,
    NO_GROUPS,
    curve_blocks,
    cut_note,
    design_note,
    distinct_keys,
    named,
    numbered,
    scatter,
)
from haogua.phrases import Phrase
from haogua.tables.schema import Schema

_CLASSICAL_MDS = Equation(Phrase("map.classical_steps"), ["B = −½ J D² J", "B v = λ v", "y = √λ v"])


def explain_mds(fitted: Embedding[MDSFit], schema: Schema) -> Working:
    mds, stress = fitted.method, fitted.method.stresses[-1]
    misfit = np.sqrt(stress / (mds.sum_of_squares or 1.0))
    blocks: list[Block] = [
        Note(Phrase("map.by_random" if mds.n_random_starts else f"map.by_{mds.method}", count=mds.n_random_starts)),
        *_landmark_notes(fitted),
        _CLASSICAL_MDS,
        *_double_centring(fitted, schema),
        _eigenvalues(mds.eigenvalues, mds.trace),
        Equation(
            Phrase("map.the_stress"),
            [f"Σ (‖yᵢ − yⱼ‖ − {'dᵢⱼ' if fitted.space else '‖xᵢ − xⱼ‖'})²", Phrase("map.equals", value=stress)],
        ),
    ]
    if mds.method != "classical":
        steps = named("map.step", np.arange(len(mds.stresses)))
        blocks += curve_blocks("map.stresses", steps, named("map.stress", mds.stresses))
    if mds.method != "stress" and not fitted.space:
        names = named("projection.column", design_names(fitted.design, schema))
        weights = numbered("projection.coordinate_number", mds.projection, "heat")
        blocks.append(Grid("projection", Phrase("map.projection"), [names, *weights]))
    return _working("mds", fitted, schema, Phrase("map.mds_verdict", misfit=misfit), blocks)


def explain_isomap(fitted: Embedding[IsomapFit], schema: Schema) -> Working:
    isomap = fitted.method
    blocks: list[Block] = [
        *_graph_notes(fitted, isomap.radius),
        Note(Phrase("map.isomap_paths", links=len(isomap.lengths))),
        _CLASSICAL_MDS,
        _eigenvalues(isomap.eigenvalues, isomap.trace),
    ]
    return _working("isomap", fitted, schema, Phrase("map.isomap_verdict"), blocks)


def explain_lle(fitted: Embedding[LLEFit], schema: Schema) -> Working:
    lle = fitted.method
    points = fitted.points[lle.landmarks]
    distances, rows = Index(points).nearest(points[:1], lle.n_neighbors + 1)
    columns = [
        named("map.neighbour", np.arange(1, lle.n_neighbors + 1)),
        named("map.distance", distances[0, 1:]),
        named("map.weight", barycentric_weights(points[:1], points, rows[:, 1:], lle.regularization)[0], "bar"),
    ]
    steps = ["min Σ ‖xᵢ − Σ wᵢⱼ xⱼ‖²,  Σ wᵢⱼ = 1", "M = (I − W)ᵀ (I − W)", "M y = λ y"]
    blocks = [*_local_blocks(fitted, steps), Grid("weights", Phrase("map.first_weights"), columns)]
    return _working("lle", fitted, schema, Phrase("map.lle_verdict", error=lle.eigenvalues.sum()), blocks)


def explain_laplacian(fitted: Embedding[LaplacianFit], schema: Schema) -> Working:
    steps = [f"wᵢⱼ = exp(−{fitted.method.gamma:.4g} ‖xᵢ − xⱼ‖²)", "L = D − W,  Dᵢᵢ = Σ wᵢⱼ", "L y = λ D y"]
    return _working("eigenmaps", fitted, schema, Phrase("map.eigenmaps_verdict"), _local_blocks(fitted, steps))


def explain_tsne(fitted: Embedding[TSNEFit], schema: Schema) -> Working:
    tsne = fitted.method
    least, median, greatest = tsne.widths
    distance = "dᵢⱼ" if fitted.space else "‖xᵢ − xⱼ‖"
    steps = [f"p(j|i) ∝ exp(−{distance}² / 2σᵢ²)", "qᵢⱼ ∝ 1 / (1 + ‖yᵢ − yⱼ‖²)", "KL = Σ pᵢⱼ ln(pᵢⱼ / qᵢⱼ)"]
    blocks: list[Block] = [
        Equation(Phrase("map.steps"), [*steps, Phrase("map.equals", value=tsne.divergences[-1])]),
        Note(Phrase("map.calibrated", perplexity=tsne.perplexity, least=least, median=median, greatest=greatest)),
        Note(Phrase("map.every_pair") if tsne.is_exact else Phrase("map.near_pairs", count=tsne.n_neighbors)),
        *curve_blocks("map.divergences", named("map.step", tsne.steps), named("map.divergence", tsne.divergences)),
    ]
    return _working("tsne", fitted, schema, Phrase("map.tsne_verdict"), blocks)


def correlation_grid(points: Floats, coords: Floats, names: list[str]) -> Grid:
    """The correlation of each column with each coordinate, the strongest first."""
    these, those = (own - own.mean(axis=0) for own in (points - points[0], coords[:, :MAX_SHOWN]))
    sizes = np.outer(np.linalg.norm(these, axis=0), np.linalg.norm(those, axis=0))
    correlations = (np.einsum("rc,ra->ca", these, those) / np.where(sizes > 0, sizes, np.inf)).round(12)
    order = np.argsort(-np.abs(correlations).max(axis=1), kind="stable")
    columns = numbered("projection.coordinate_number", correlations[order], "heat")
    ordered = named("projection.column", [names[position] for position in order])
    return Grid("correlations", Phrase("map.correlations"), [ordered, *columns], most_rows=12)


def _working(name: str, fitted: Embedding[Any], schema: Schema, verdict: Phrase, method: list[Block]) -> Working:
    size = Phrase("map.size", rows=len(fitted.embedding), distinct=len(fitted.points), count=fitted.coords.shape[1])
    space, title = fitted.space, Phrase("map.training_rows")
    blocks: list[Block] = [Note(verdict, "verdict"), Note(size), *([Note(distance_phrase(space))] if space else [])]
    if space and space.is_precomputed:
        names = item_names(schema)
        colours = (np.arange(len(names)), names) if len(names) <= MAX_SHOWN else NO_GROUPS
        columns = [named("distances.item", names), *numbered("projection.coordinate_number", fitted.embedding)]
        picture: list[Block] = [
            scatter(title, fitted.embedding, colours),
            Grid("coordinates", Phrase("distances.coordinates"), columns),
        ]
    else:
        picture = [scatter(title, fitted.coords)]
    if space is None or space.family in ("minkowski", "sqeuclidean"):  # other metrics' points aren't the columns
        blocks.append(design_note(fitted.design))
        picture.append(correlation_grid(fitted.points, fitted.coords, design_names(fitted.design, schema)))
    sections = [Section(Phrase("map.the_map"), picture), Section(Phrase("map.how_made"), method)]
    return Working(Phrase(f"map.{name}"), [*blocks, *sections])


def _double_centring(fitted: Embedding[MDSFit], schema: Schema) -> list[Block]:
    """From the distances to the inner products, for the first few landmarks."""
    mds = fitted.method
    if mds.inner_products is None:
        return []
    shown, items = fitted.point_set.take(mds.landmarks[: len(mds.inner_products)]), item_names(schema)
    names = [str(own + 1) if fitted.items is None else items[own] for own in shown.items]

    def matrix(key: str, cells: Floats, *others: GridColumn) -> Block:
        columns = [GridColumn(name, name, own, "heat") for name, own in zip(names, cells.T, strict=True)]
        return Grid(key, Phrase(f"distances.{key}"), distinct_keys([named("distances.item", names), *columns, *others]))

    distances, grand_mean = shown.distances(shown.points), np.average(mds.mean, weights=mds.weights)
    rule = [Phrase("distances.centring_rule"), Phrase("distances.grand_mean", value=grand_mean)]
    return [
        matrix("given", distances),
        *cut_note(len(names), len(mds.landmarks)),
        matrix("squares", distances**2, named("distances.mean", mds.mean[: len(names)])),
        Equation(Phrase("distances.double_centring"), rule),
        matrix("inner_products", mds.inner_products),
        *([Note(Phrase("distances.not_euclidean"))] if mds.eigenvalues.sum() > mds.trace * (1 + 1e-9) else []),
    ]


def _local_blocks(fitted: Embedding[Any], steps: list[str]) -> list[Block]:
    return [*_graph_notes(fitted), Equation(Phrase("map.steps"), steps), _eigenvalues(fitted.method.eigenvalues)]


def _graph_notes(fitted: Embedding[Any], radius: float | None = None) -> list[Block]:
    links = (
        Phrase("map.graph_by_radius", radius=radius) if radius else Phrase("map.graph", count=fitted.method.n_neighbors)
    )
    notes: list[Block] = [Note(links)]
    if fitted.method.n_connected > 1:
        notes.append(Note(Phrase("map.pieces", count=fitted.method.n_connected), "warning"))
    return [*notes, *_landmark_notes(fitted)]


def _landmark_notes(fitted: Embedding[Any]) -> list[Block]:
    count = len(fitted.method.landmarks)
    return [Note(Phrase("map.landmarks", count=count))] if count < len(fitted.points) else []


def _eigenvalues(values: Floats, trace: float = 0) -> Grid:
    columns = [named("map.coordinate", np.arange(1, len(values) + 1)), named("projection.eigenvalue", values)]
    shares = [named("map.share", values / trace, "percent")] if trace else []
    return Grid("eigenvalues", Phrase("projection.eigenvalues"), [*columns, *shares])
