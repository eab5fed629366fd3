"""The explanation of multinomial naive Bayes: the terms that set each class apart, and those that decided a row."""

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.design import VALUE
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.naive_bayes.multinomial import MultinomialFit, log_posterior_odds
from haogua.display.blocks import Block, Grid, GridColumn, Note
from haogua.display.working import Working
from haogua.explain.base.design import design_names
from haogua.explain.base.points import named
from haogua.explain.base.rows import class_verdict, probability_grid
from haogua.phrases import Phrase
from haogua.tables.levels import level_text
from haogua.tables.schema import Schema
from haogua.tables.target import Target

_TERMS_PER_CLASS = 10


def explain_multinomial(model: MultinomialFit, schema: Schema, target: Target) -> Working:
    names, alphas = list(map(level_text, target.labels)), model.alphas
    priors = [
        named("contribution.class", names),
        named("naive_bayes.count", model.classes),
        named("naive_bayes.total", model.counts.sum(axis=1)),
        named("naive_bayes.prior", model.prior),
    ]
    smoothing = "terms_smoothed_apart" if np.ptp(alphas) else "terms_smoothed" if alphas[0] else "unsmoothed"
    blocks: list[Block] = [
        Note(Phrase("naive_bayes.multinomial_rule")),
        Note(Phrase(f"naive_bayes.{smoothing}", alpha=float(alphas[0]))),
    ]
    if (model.terms.levels != VALUE).any():
        blocks.append(Note(Phrase("naive_bayes.levels_count_once")))
    counted = {schema.features[feature].source for feature in np.unique(model.terms.features)}
    if left_out := [name for source, name in enumerate(schema.names) if source not in counted]:
        blocks.append(Note(Phrase("naive_bayes.not_counted", columns=left_out)))
    blocks += [Grid("priors", Phrase("naive_bayes.priors"), priors), Note(Phrase("naive_bayes.telling_means"))]
    return Working(Phrase("naive_bayes.multinomial"), [*blocks, _telling_terms(model, schema, names)])


def explain_terms(model: MultinomialFit, counts: Floats, schema: Schema, target: Target) -> Working:
    """`counts` is a matrix of one row."""
    scores = log_posterior_odds(model, counts)
    proba, present = probabilities(scores)[0], np.flatnonzero(counts[0])
    best = int(proba.argmax())
    rival = next(code for code in np.argsort(-scores[0], kind="stable") if code != best)
    labels = {"label": level_text(target.labels[best]), "rival": level_text(target.labels[rival])}
    own, theirs = model.log_shares[best, present], model.log_shares[rival, present]
    blocks: list[Block] = [class_verdict(proba, target)]
    if np.isinf(own).any():
        blocks.append(Note(Phrase("naive_bayes.all_zero"), "warning"))
    with np.errstate(invalid="ignore"):
        weights = counts[0, present] * np.where(own == theirs, 0.0, own - theirs)
    if np.isfinite(end := scores[0, best] - scores[0, rival]) and np.isfinite(weights).all():
        start = model.log_prior[best] - model.log_prior[rival]
        blocks.append(Note(Phrase("naive_bayes.log_odds_sum", start=float(start), end=float(end), **labels)))
    order, terms = np.argsort(-np.abs(weights), kind="stable"), design_names(model.terms, schema)
    columns = [
        named("naive_bayes.term", [terms[term] for term in present[order]]),
        named("naive_bayes.times", counts[0, present[order]]),
        GridColumn("share", Phrase("naive_bayes.share_in", label=labels["label"]), np.exp(own[order]), "mixed"),
        GridColumn(
            "rival_share", Phrase("naive_bayes.share_in", label=labels["rival"]), np.exp(theirs[order]), "mixed"
        ),
        named("naive_bayes.log_odds", weights[order]),
    ]
    blocks += [Grid("terms", Phrase("naive_bayes.row_terms", **labels), columns, 20), probability_grid(proba, target)]
    return Working(Phrase("contribution.title"), blocks)


def _telling_terms(model: MultinomialFit, schema: Schema, names: list[str]) -> Grid:
    """For each class, the terms that add most to its Kullback-Leibler divergence from the other classes together."""
    terms, totals, found = design_names(model.terms, schema), model.counts.sum(axis=0), []
    for code, name in enumerate(names):
        own, others = np.exp(model.log_shares[code]), np.maximum(totals - model.counts[code], 0) + model.alphas
        others /= others.sum() or 1.0
        higher = np.flatnonzero((own > others) & (model.counts[code] > 0))
        with np.errstate(divide="ignore"):
            ratios = own[higher] / others[higher]
        best = np.lexsort((-own[higher], -own[higher] * np.log(ratios)))[:_TERMS_PER_CLASS]
        found += [
            (name, terms[term], model.counts[code, term], own[term], others[term], ratio)
            for term, ratio in zip(higher[best], ratios[best], strict=True)
        ]
    keys = ["contribution.class", *(f"naive_bayes.{key}" for key in ("term", "times", "share", "other_share", "ratio"))]
    columns = [
        named(key, [row[place] for row in found], "mixed" if place > 2 else "plain") for place, key in enumerate(keys)
    ]
    return Grid("terms", Phrase("naive_bayes.telling"), columns, 60)
